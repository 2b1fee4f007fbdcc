//go:build unix

package integration

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/internal/testkit/kafkatest"
)

// newFakeShop is newShop on embedded brokers, whose habits the test controls.
func newFakeShop(t *testing.T, opts ...kfake.Opt) (*site, *kfake.Cluster) {
	fake := kafkatest.StartFake(t, append(opts, kfake.GroupMinSessionTimeout(pollInterval))...)
	s := siteOn(t, fake.ListenAddrs())
	s.createTopic("sales", 1)
	return s, fake
}

func TestTheOldestBrokersRequests(t *testing.T) {
	s, _ := newFakeShop(t, kfake.MaxVersions(kversion.V2_8_0()))
	a := s.instance("a", shop(minutes, totals))
	s.send("sales", 0, sale(1, "apple", 1), sale(2, "pear", 2))
	p := a.start()
	s.eventually("shop.totals", latest, "apple 1", "pear 2")
	p.stop()
	closeShop(a)
	a.command("reset", "--yes").expectExit(0)
}

func TestARowWithoutAKeyIsRejectedByACompactedTopic(t *testing.T) {
	var s *site
	if os.Getenv("WEIR_TEST_BROKERS") != "" {
		s = newShop(t, 1)
	} else {
		var fake *kfake.Cluster
		s, fake = newFakeShop(t)
		kafkatest.RefuseRecords(fake, s.prefix+"shop.keyed", kerr.InvalidRecord, true, func(r *kgo.Record) bool { return r.Key == nil })
	}
	s.createTopic("shop.keyed", 1, "cleanup.policy=compact")
	a := s.instance("a", shop(totals)+"\nstreams:\n  keyed: {from: sales, steps: [{select: [item, n]}], key: item}")
	s.send("sales", 0, sale(1, "apple", 1), `{"ts":2,"n":2}`, sale(3, "pear", 3))
	a.drain()
	s.send("sales", 0, `{"ts":4,"n":4}`)
	a.drain()
	s.expect("shop.keyed", every, "apple 1", "pear 3")
	s.expect("shop.totals", latest, "apple 1", "null 6", "pear 3")
	s.expect("shop.rejects", rejects, `refused keyed -1/-1 {"item":null,"n":2}`, `refused keyed -1/-1 {"item":null,"n":4}`)
}

func TestARefusedUpdateLeavesNoOlderOne(t *testing.T) {
	s, fake := newFakeShop(t)
	bad := func(r *kgo.Record) bool { return strings.Contains(string(r.Value), `"sold":13`) }
	kafkatest.RefuseRecords(fake, s.prefix+"shop.totals", kerr.InvalidRecord, false, bad)
	kafkatest.RefuseRecords(fake, s.prefix+"shop.rejects", kerr.MessageTooLarge, false, bad)
	a := s.instance("a", shop(totals))
	s.send("sales", 0, sale(1, "apple", 1), sale(1, "pear", 2))
	a.drain()
	s.send("sales", 0, sale(2, "apple", 12))
	a.drain()
	s.expect("shop.totals", latest, "pear 2")
	s.expect("shop.rejects", rejects, "refused totals -1/-1 ")
}

// sendBatch writes a batch of sales whose records are already encoded.
func (s *site) sendBatch(fake *kfake.Cluster, codec int16, count int32, payload []byte) {
	batch := (&kmsg.RecordBatch{
		Length: int32(49 + len(payload)), PartitionLeaderEpoch: -1, Magic: 2, Attributes: codec,
		LastOffsetDelta: count - 1, ProducerID: -1, NumRecords: count, Records: payload,
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	topic, request := s.prefix+"sales", kmsg.NewPtrProduceRequest()
	request.Acks = -1
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: topic, TopicID: fake.TopicInfo(topic).TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}}
	reply, err := request.RequestWith(s.ctx, s.client.Broker(int(fake.LeaderFor(topic, 0))))
	s.must(err)
	s.must(kerr.ErrorForCode(reply.Topics[0].Partitions[0].ErrorCode))
}

func TestHugeAndUnreadableBatchesDoNotStopAJob(t *testing.T) {
	s, fake := newFakeShop(t)
	var plain []byte
	for i, padding := range append(slices.Repeat([]int{1 << 20}, 120), 20<<20) {
		r := kmsg.Record{OffsetDelta: int32(i), Value: []byte(sale(1, "apple", 1) + strings.Repeat(" ", padding))}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		plain = r.AppendTo(plain)
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	s.must(err)
	s.sendBatch(fake, int16(kgo.CodecZstd), 121, encoder.EncodeAll(plain, nil))
	s.sendBatch(fake, int16(kgo.CodecGzip), 3, []byte("not gzip at all"))
	s.send("sales", 0, sale(2, "pear", 2))
	s.instance("a", shop(totals)).drain()
	s.expect("shop.totals", latest, "apple 120", "pear 2")
	s.expect("shop.rejects", reasons, "too_large sales", "decode sales")
}

func TestASourceThatANewLeaderCutBack(t *testing.T) {
	s, fake := newFakeShop(t, kfake.NumBrokers(2))
	a, topic := s.instance("a", shop(totals)), s.prefix+"sales"
	s.send("sales", 0, sale(1, "apple", 1), sale(2, "apple", 10))
	a.drain()
	// The leader says that offset 1 now holds another record than the one that was read.
	fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		reply := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		reply.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 1}}}}
		return reply, nil, request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Topic == topic
	})
	s.must(fake.MoveTopicPartition(topic, 0, 1-fake.LeaderFor(topic, 0)))
	s.send("sales", 0, sale(3, "apple", 100))
	a.command("run").expectExit(1, `sales`, `cut it back to 1`, `--skip-lost`)
	a.drain("--skip-lost")
	s.expect("shop.totals", latest, "apple 121")
}
