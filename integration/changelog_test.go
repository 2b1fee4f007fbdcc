//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/kafkatest"
)

func TestRestoresFromCompactedChangelog(t *testing.T) {
	t.Parallel()
	t.Run("ending in an aborted transaction", func(t *testing.T) {
		s, a, p, outdated := compactedShop(t)
		p.kill()
		s.must(os.RemoveAll(a.stateDir()))
		s.begin("zombie", outdated()...)(kgo.TryAbort)
		s.send("sales", 0, sale(61, "apple", 100))
		a.drain()
		s.expect("shop.totals", latest, "apple 110", "pear 10")
		s.expect("shop.minutes", every, "0 60 apple 10", "0 60 pear 10", "60 120 apple 100")
	})
	t.Run("with an open transaction hiding committed ones", func(t *testing.T) {
		s, a, p, outdated := compactedShop(t)
		endEarlier := s.begin("zombie", outdated()...)
		s.send("sales", 0, sale(1, "apple", 10))
		s.eventually("shop.totals", latest, "apple 20", "pear 10")
		p.kill()
		s.must(os.RemoveAll(a.stateDir()))
		endLast := s.begin("another zombie", outdated()...)
		s.send("sales", 0, sale(61, "apple", 100))

		p = a.command("run", "--drain")
		time.Sleep(2 * time.Second) // for a restore that would stop at the last stable offset
		endEarlier(kgo.TryAbort)
		endLast(kgo.TryAbort)
		p.expectExit(0)
		s.expect("shop.totals", latest, "apple 120", "pear 10")
		s.expect("shop.minutes", every, "0 60 apple 20", "0 60 pear 10", "60 120 apple 100")
	})
}

// compactedShop returns a running instance that has sold ten apples and ten pears, and whose changelog
// has been compacted. outdated returns changelog records that would set the job back to its first commit.
func compactedShop(t *testing.T) (s *site, a instance, p *process, outdated func() []*kgo.Record) {
	compact := func() {} // Apache Kafka needs no telling
	if onApacheKafka() {
		s = newSite(t)
	} else {
		broker := kafkatest.StartFake(t, kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second))
		s, compact = siteOn(t, broker.ListenAddrs()), broker.Compact
	}
	s.createTopic("sales", 1)
	s.createTopic("shop.state", shards, "cleanup.policy=compact", "retention.ms=-1", "segment.ms=100", "min.cleanable.dirty.ratio=0.01")
	a = s.instance("a", shop(minutes, totals))
	p = a.start()

	var first []*kgo.Record
	for sold := 1; sold <= 10; sold++ {
		s.send("sales", 0, sale(1, "apple", 1), sale(1, "pear", 1))
		s.eventually("shop.totals", latest, fmt.Sprint("apple ", sold), fmt.Sprint("pear ", sold))
		if sold == 1 {
			first = s.read("shop.state")
		}
	}
	s.await(func(context.Context) error {
		compact()
		left := map[[2]int64]bool{}
		for _, r := range s.read("shop.state") {
			left[[2]int64{int64(r.Partition), r.Offset}] = true
		}
		for _, r := range first {
			if !left[[2]int64{int64(r.Partition), r.Offset}] {
				return nil
			}
		}
		return errors.New("the changelog has not been compacted")
	})
	return s, a, p, func() (copies []*kgo.Record) {
		for _, r := range first {
			copies = append(copies, &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value})
		}
		return copies
	}
}
