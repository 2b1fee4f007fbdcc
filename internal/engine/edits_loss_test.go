package engine_test

import (
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// A tripwire is a log that calls a function when it gets some words. The instance waits for that.
type tripwire struct {
	io.Writer
	words string
	call  func()
}

func (w tripwire) Write(line []byte) (int, error) {
	if strings.Contains(string(line), w.words) {
		w.call()
	}
	return w.Writer.Write(line)
}

// drainOvertaken has retention take the first sale once the edit is decided, and before its backfill reads.
func (s *site) drainOvertaken(text string) error {
	log := tripwire{&s.log, "the job has changed", func() { s.expire("sales", 0, 1) }}
	return <-s.start("a", s.job("shop", text), func(o *engine.Options) {
		o.Drain, o.Final, o.Logger = true, true, slog.New(slog.NewTextHandler(log, nil))
	}).done
}

func TestRetentionOvertakesANewNode(t *testing.T) {
	s := openShop(t, reports(minutes))
	s.must(s.drainOvertaken(reports(minutes, totals)))
	s.expectTable("shop.totals", "apple 1", "pear 1", "- 3")
	if log := s.log.String(); !strings.Contains(log, `WARN msg="skipping history that is gone"`) || !strings.Contains(log, "offsets 0 to 0 of partition 0") {
		t.Error("the log does not say what is missing")
	}
}

func TestRetentionOvertakesANewAggregate(t *testing.T) {
	s := openShop(t, reports(totals))
	if err := s.drainOvertaken(reports(withSum(totals))); !strings.Contains(fmt.Sprint(err), "give the node a new `revision`") {
		t.Fatal("got ", err)
	}
	s.expectTable("shop.totals", "apple 2", "pear 1", "- 3")
	s.drain(reports(with(withSum(totals), "revision: 1")))
	s.expectTable("shop.totals", "apple 1 4", "pear 1 2", "- 3 0")
}

func TestWhatARollbackCannotKeepIsSaidBeforehand(t *testing.T) {
	const firsts = "streams: {firsts: {from: sales, steps: [{dedupe: {by: [id], within: 1s}}]}}\n"
	s := newSite(t)
	s.send("sales", 0, "1,1,apple,1", "2,2,pear,2")
	whole, less := s.job("shop", firsts+reports(withSum(totals))+strings.Replace(leader, "from sales", "from firsts", 1)), s.job("shop", firsts+reports(totals))
	expect := func(old, next *plan.Job, wanted ...string) {
		t.Helper()
		changes, err := engine.Preview(s.ctx, old, next, s.options("b"))
		s.must(err)
		for _, want := range wanted {
			if !regexp.MustCompile(want).MatchString(fmt.Sprint(changes)) {
				t.Errorf("%v lacks %q", changes, want)
			}
		}
	}
	s.must(s.tryDrain(whole))
	expect(whole, less, "totals kept [^}]*a rollback needs their history", "leader dropped [^}]*a rollback builds it again from")
	s.must(s.tryDrain(less))
	s.expire("sales", 0, 1)
	expect(less, whole, "totals refused [^}]*retention has taken 1 record", "leader backfilled [^}]*retention has taken those before")
}

func TestAReplayThatGetsNowhereSaysWhy(t *testing.T) {
	s := newSite(t)
	s.createTopic("returns", 1)
	s.send("returns", 0, "bad")
	old := shopSources + "  returns: *rows\n" + reports(totals, "  back: {from: returns, columns: {n: count(*)}}\n")
	s.drain(old)
	s.start("a", s.job("shop", reports(totals))).awaitCaughtUp()

	o := s.options("b")
	cluster, err := kafka.Connect(s.ctx, o.Conn, o.Logger)
	s.must(err)
	defer cluster.Close()
	rejects := engine.OpenRejects(cluster, s.job("shop", old), o)
	s.must(rejects.Read(s.ctx, func(record.Reject, time.Time, engine.Standing) {}))
	s.must(rejects.Request(s.ctx))
	if _, err := rejects.Await(s.ctx, 0); !strings.Contains(fmt.Sprint(err), "the version that is running does not read "+s.prefix+"returns") {
		t.Error("got ", err)
	}
}
