//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Kafka forgets an empty group's offsets after a week. The state topic has the last word.
func TestGroupOffsetsExpired(t *testing.T) {
	s, a, p := openShop(t)
	p.stop()
	s.awaitEmpty("shop")
	_, err := s.admin.DeleteGroup(s.ctx, s.prefix+"shop")
	s.must(err)
	s.must(os.RemoveAll(a.stateDir()))
	closeShop(a.with("START=latest"))
}

func TestGroupOffsetsRewound(t *testing.T) {
	s, a, p := openShop(t)
	p.stop()
	s.awaitEmpty("shop")
	var offsets kadm.Offsets
	offsets.AddOffset(s.prefix+"sales", 0, 0, -1)
	for shard := range int32(shards) {
		offsets.AddOffset(s.prefix+"shop.shuffle", shard, 0, -1)
	}
	s.must(s.admin.CommitAllOffsets(s.ctx, s.prefix+"shop", offsets))
	closeShop(a)
}

// A backup of the group's offsets has their metadata too, so they look like Weir's latest.
func TestGroupOffsetsRestored(t *testing.T) {
	t.Parallel()
	for name, topics := range map[string][]string{"all": {"sales", "shop.shuffle"}, "source": {"sales"}, "shards": {"shop.shuffle"}} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, 1)
			a := s.instance("a", shop(totals))
			s.send("sales", 0, sale(1, "apple", 1))
			a.drain()
			committed, err := s.admin.FetchOffsets(s.ctx, s.prefix+"shop")
			s.must(err)
			backup := committed.Offsets()
			backup.KeepFunc(func(o kadm.Offset) bool { return slices.Contains(topics, strings.TrimPrefix(o.Topic, s.prefix)) })
			s.send("sales", 0, sale(2, "apple", 10))
			a.drain()

			s.must(s.admin.CommitAllOffsets(s.ctx, s.prefix+"shop", backup))
			s.send("sales", 0, sale(3, "apple", 100))
			a.drain()
			s.expect("shop.totals", every, "apple 1", "apple 11", "apple 111")
		})
	}
}

func TestSkipLostDoesNotHideALaterLoss(t *testing.T) {
	s := newShop(t, 1)
	a := s.instance("a", shop(totals))
	s.send("sales", 0, sale(1, "apple", 1))
	p := a.start("--skip-lost")
	s.eventually("shop.totals", latest, "apple 1")
	p.freeze()
	// The fetch that is under way may still bring one record, but not one that comes after its answer.
	s.send("sales", 0, sale(2, "apple", 0))
	time.Sleep(200 * time.Millisecond)
	s.send("sales", 0, sale(2, "gone", 1))
	var before kadm.Offsets
	before.AddOffset(s.prefix+"sales", 0, 3, -1)
	deleted, err := s.admin.DeleteRecords(s.ctx, before)
	s.must(errors.Join(err, deleted.Error()))
	p.mayExit.Store(true)
	p.signal(syscall.SIGCONT)
	p.expectExit(1, `deleted before they were read`, `--skip-lost again`)
}

func TestArchiveStopsTheJobAtALoss(t *testing.T) {
	s := newShop(t, 1)
	archived := s.instance("a", shop(`minutes: {from: sales, window: 1m, columns: {sold: sum(n)}, archive: `+t.TempDir()+`}`))
	s.createTopic("shop.minutes", 1)
	s.send("sales", 0, sale(1, "apple", 1))
	archived.drain()
	s.send("shop.minutes", 0, `{"sold":2}`)
	ends, err := s.admin.ListEndOffsets(s.ctx, s.prefix+"shop.minutes")
	s.must(err)
	deleted, err := s.admin.DeleteRecords(s.ctx, ends.Offsets())
	s.must(errors.Join(err, deleted.Error()))
	archived.command("run").expectExit(1, `archive of minutes`, `--skip-lost`)
	archived.drain("--skip-lost")
	archived.drain()
}

func TestInputDeletedBeforeItWasRead(t *testing.T) {
	s, a, p := openShop(t)
	p.stop()
	for range 37 {
		s.send("sales", 0, sale(2, "gone", 1))
	}
	var before kadm.Offsets
	before.AddOffset(s.prefix+"sales", 0, 2+37, -1)
	deleted, err := s.admin.DeleteRecords(s.ctx, before)
	s.must(errors.Join(err, deleted.Error()))

	a.command("run").expectExit(1, `sales`, `\b37\b`, `--skip-lost`)
	s.send("sales", 0, sale(2, "pear", 0))
	p = a.start("--skip-lost")
	s.awaitRead("shop", "sales")
	p.stop()
	closeShop(a)
}

func TestSourceRecreatedWhileStopped(t *testing.T) {
	s, a, p := openShop(t)
	p.stop()
	s.deleteTopic("sales")
	s.createTopic("sales", 1)
	// The new topic reaches beyond the old position, so only its ID gives it away.
	s.send("sales", 0, sale(3, "apple", 10), sale(4, "apple", 100), sale(5, "apple", 1000))

	a.command("run").expectExit(1, `sales`, `recreated|created again`, `--skip-lost`)
	a.drain("--skip-lost")
	s.expect("shop.minutes", every, "0 60 apple 1111", "0 60 pear 2")
}

func TestSourceRecreatedWhileRunning(t *testing.T) {
	s, _, p := openShop(t)
	p.mayExit.Store(true)
	s.deleteTopic("sales")
	s.createTopic("sales", 1)
	s.send("sales", 0, sale(3, "apple", 10), sale(4, "apple", 100), sale(5, "apple", 1000))
	p.expectExit(1, `sales`, `recreated|created again|deleted`, `--skip-lost`)
	s.expect("shop.totals", latest, "apple 1", "pear 2")
}

func TestOwnTopicDeleted(t *testing.T) {
	t.Parallel()
	for _, topic := range []string{"shop.state", "shop.shuffle"} {
		t.Run(topic, func(t *testing.T) {
			s, a, p := openShop(t)
			p.stop()
			s.deleteTopic(topic)
			for range 2 { // the first attempt must not cover the traces
				a.command("run").expectExit(1, topic, `weir reset`)
			}
			a.command("reset", "--yes").expectExit(0)
			closeShop(a)
		})
	}
}

func TestFullStateFolder(t *testing.T) {
	s := newShop(t, 1)
	a := s.instance("a", shop(totals))
	s.must(os.Mkdir(a.stateDir(), 0o700))
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", a.stateDir()).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small file system: %v: %s", err, out)
	}
	t.Cleanup(func() {
		s.killProcesses()
		s.must(exec.Command("umount", a.stateDir()).Run())
	})
	p := a.start()
	s.send("sales", 0, sale(1, "apple", 1))
	s.eventually("shop.totals", latest, "apple 1")

	p.mayExit.Store(true)
	filler := filepath.Join(a.stateDir(), "filler")
	if err := os.WriteFile(filler, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the folder: %v", err)
	}
	want := []string{"apple 1"}
	s.await(func(context.Context) error {
		select {
		case <-p.exited:
			return nil
		default:
		}
		var sales []string
		for range 200 {
			item := fmt.Sprint(len(want), strings.Repeat("x", 1000))
			sales, want = append(sales, sale(1, item, 1)), append(want, item+" 1")
		}
		s.send("sales", 0, sales...)
		return errors.New("it runs on with a full disk")
	})
	p.expectExit(1, `full|no space`, `WEIR_STATE_DIR|free`)

	s.must(os.Remove(filler))
	a.drain()
	s.expect("shop.totals", latest, want...)
}
