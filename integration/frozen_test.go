//go:build unix

package integration

import (
	"errors"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAFrozenInstanceTakesNothingForLostThatItsSuccessorHasRead(t *testing.T) {
	for _, topic := range []string{"shop.shuffle", "sales"} {
		t.Run(topic, func(t *testing.T) {
			s := newShop(t, 1)
			job := shop(totals)
			a, network := s.instance("a", job).proxied()
			frozen := a.start()
			s.send("sales", 0, sale(1, "apple", 1))
			s.eventually("shop.totals", latest, "apple 1")

			// Only its fetches are to tell it that anything has changed.
			releaseHeartbeats := network.Hold(kmsg.Heartbeat)
			frozen.freeze()
			network.Cut()
			b := s.instance("b", job).start()
			s.awaitSpread("shop", "sales", 1, "b")
			s.send("sales", 0, sale(2, "apple", 10))
			s.eventually("shop.totals", latest, "apple 11")
			b.kill() // before it trims
			committed, err := s.admin.FetchOffsetsForTopics(s.ctx, s.prefix+"shop", s.prefix+topic)
			s.must(err)
			deleted, err := s.admin.DeleteRecords(s.ctx, committed.Offsets())
			s.must(errors.Join(err, deleted.Error()))

			frozen.signal(syscall.SIGCONT)
			frozen.awaitLog("dropping uncommitted work")
			releaseHeartbeats()
			s.send("sales", 0, sale(3, "apple", 100))
			s.eventually("shop.totals", latest, "apple 111")
			frozen.stop()
		})
	}
}
