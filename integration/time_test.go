//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLatenessIsDecidedByEachPartition(t *testing.T) {
	s := newShop(t, 2)
	s.instance("a", shop(minutes, totals)).start()
	late := sale(2, "apple", 100)
	s.send("sales", 0, sale(1, "apple", 1), sale(61, "apple", 2), late)
	s.eventually("shop.totals", latest, "apple 103")
	s.expect("shop.minutes", every)

	s.send("sales", 1, sale(3, "apple", 10), sale(60, "pear", 1))
	s.eventually("shop.minutes", finals, "0 60 apple 11")
	s.expect("shop.rejects", rejects, "late minutes 0/2 "+late)
}

func TestIdlePartitionStopsHoldingWindowsOpen(t *testing.T) {
	s := newShop(t, 2)
	const day = 24 * 60 * 60 // too long for the clock to close the second window
	s.send("sales", 0, sale(1, "apple", 1), sale(day, "apple", 2))
	s.instance("a", shop(`days: {from: sales, by: [item], window: 24h, columns: {sold: sum(n)}}`)).with("IDLE=1s").start()
	s.eventually("shop.days", finals, "0 86400 apple 1")

	// The silent partition's own watermark would let this in, but a closed window never reopens.
	s.send("sales", 1, sale(2, "apple", 10))
	s.eventually("shop.rejects", reasons, "late days")
	s.expect("shop.days", every, "0 86400 apple 1")
}

func TestQuietInputClosesOpenWindowsAndThenCausesNoTraffic(t *testing.T) {
	s := newShop(t, 2)
	s.send("sales", 0, sale(10, "apple", 1))
	s.send("sales", 1, sale(11, "pear", 2))
	s.instance("a", shop(seconds)).with("IDLE=1s").start()
	s.eventually("shop.seconds", finals, "10 11 apple 1", "11 12 pear 2")

	s.await(func(context.Context) error {
		shuffle, state := s.awaitEnds("shop.shuffle"), s.awaitEnds("shop.state")
		time.Sleep(3 * time.Second) // thirty commit intervals
		if !maps.Equal(shuffle, s.awaitEnds("shop.shuffle")) || !maps.Equal(state, s.awaitEnds("shop.state")) {
			return errors.New("the job still writes, with no input and no open window")
		}
		return nil
	})

	// Event time went no further than the last open window, so the next one is not late.
	s.send("sales", 0, sale(12, "plum", 3))
	s.eventually("shop.seconds", finals, "10 11 apple 1", "11 12 pear 2", "12 13 plum 3")
	s.expect("shop.rejects", rejects)
}

// A commit that no input caused must be fenced like any other.
func TestFrozenInstanceDoesNotCloseIdleWindowsAgain(t *testing.T) {
	s := newShop(t, 1)
	s.send("sales", 0, sale(10, "apple", 1))
	job := shop(`slow: {from: sales, by: [item], window: 5s, columns: {sold: sum(n)}}`)
	a, network := s.instance("a", job).with("IDLE=1s").proxied()
	zombie := a.start()
	s.awaitRead("shop", "sales")
	release := network.Hold(kmsg.Heartbeat) // or it would learn at once that it was replaced
	zombie.freeze()

	b := s.instance("b", job).with("IDLE=1s").start()
	s.awaitSpread("shop", "sales", 1, "b")
	s.eventually("shop.slow", finals, "10 15 apple 1")

	zombie.signal(syscall.SIGCONT)
	time.Sleep(2 * time.Second) // its timers are overdue, so this is ample to try a commit
	release()
	s.awaitSpread("shop", "sales", 1, "a", "b")
	b.stop()
	s.send("sales", 0, sale(19, "pear", 2))
	s.eventually("shop.slow", every, "10 15 apple 1", "15 20 pear 2")
}

func TestFutureRecordsMoveNoWatermark(t *testing.T) {
	s := newShop(t, 1)
	future := sale(time.Now().Add(2*time.Hour).Unix(), "apple", 100)
	s.send("sales", 0, sale(1, "apple", 1), future, sale(2, "apple", 10))
	s.instance("a", shop(minutes, totals)).drain()
	s.expect("shop.minutes", every, "0 60 apple 11")
	s.expect("shop.totals", latest, "apple 11")
	s.expect("shop.rejects", rejects, "future sales 0/1 "+future)
}

const payments = `
streams:
  orders: {from: sales, steps: [{filter: n > 0}, {select: [item, n]}], to: none}
  payments: {from: sales, steps: [{filter: n < 0}, {select: [item, n]}], to: none}
  paid: {from: orders, steps: [{join: {with: payments, by: [item], within: 15m, kind: left}}]}
`

func TestDrainClosesOnlyWhatTheClockSaysIsOver(t *testing.T) {
	s := newShop(t, 1)
	a, now := s.instance("a", shop(`visits: {from: sales, window: {session: 20m}, columns: {n: count(*)}}`)+payments), time.Now().Unix()
	s.send("sales", 0, sale(now-3600, "old", 1), sale(now-2, "apple", 2), sale(now-2, "pear", 3))
	a.drain()
	first := fmt.Sprint(now-3600, " ", now-2400, " 1")
	s.expect("shop.paid", every, "old 1 null")
	s.expect("shop.visits", every, first)

	s.send("sales", 0, sale(now-1, "apple", -2))
	a.drain()
	s.expect("shop.paid", every, "old 1 null", "apple 2 -2")
	s.expect("shop.rejects", rejects)

	a.drain("--final")
	s.expect("shop.paid", every, "old 1 null", "apple 2 -2", "pear 3 null")
	s.expect("shop.visits", every, first, fmt.Sprint(now-2, " ", now+1199, " 3"))
	s.send("sales", 0, sale(now, "pear", -3))
	a.drain()
	s.expect("shop.rejects", reasons, "late paid", "late visits")
}

func TestRecordOfAnIdlePartitionJoinsWhatIsOpen(t *testing.T) {
	s := newShop(t, 2)
	s.send("sales", 0, sale(0, "pear", 1), sale(500, "apple", 2), sale(1000, "fig", 3))
	a := s.instance("a", shop(totals)+payments).with("IDLE=1s")
	p := a.start()
	s.eventually("shop.paid", every, "pear 1 null")

	s.send("sales", 1, sale(600, "apple", -2), sale(601, "pear", -1))
	s.eventually("shop.paid", every, "pear 1 null", "apple 2 -2")
	p.stop()
	a.drain()
	s.expect("shop.paid", every, "pear 1 null", "apple 2 -2", "fig 3 null")
	s.expect("shop.rejects", reasons, "late paid")
}
