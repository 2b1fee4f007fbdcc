package engine_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology"
)

// lowStock has rows such as "36000,apple,3": seconds, an item and its units. It takes the rest of the alert.
const lowStock = `
sources:
  sales: {format: csv, fields: {ts: {type: time, layout: unix}, item: string, n: int}, time: ts, idle: never}
views:
  stock: "select item, arg_max(n, ts) as units from sales group by item"
alerts:
  low: {from: stock, %s}
`

const lowForTenMinutes = "when: units < 5, for: 10m"

// morning is three partitions from 10:00 to 11:00. Apples stay low, pears recover at 10:05, and figs at 10:30.
func morning() (partitions [salesPartitions][]string) {
	for minute := range 61 {
		partitions[0] = append(partitions[0], fmt.Sprint(36000+60*minute, ",other,", 10+minute))
	}
	partitions[1] = []string{"36000,apple,1", "36000,pear,2", "36000,fig,3"}
	partitions[2] = []string{"36300,pear,9", "37800,fig,9"}
	return partitions
}

// rowSink keeps the rows of a local run by node.
type rowSink map[string][]string

func (s rowSink) Row(out *plan.Output, value []byte) error {
	s[out.Node] = append(s[out.Node], terse(&kgo.Record{Value: value}))
	return nil
}

func (rowSink) Reject(r record.Reject) error { return errors.New(r.Error) }

// runMorning runs a job over a file for each partition.
func runMorning(t *testing.T, text string, follows bool, tuning engine.Tuning) rowSink {
	job, err := topology.Parse("job.yaml", []byte("name: shop"+text), nil)
	if err != nil {
		t.Fatal(err)
	}
	var in engine.Inputs
	for i, rows := range morning() {
		in.Files = append(in.Files, engine.File{Source: job.Sources[0], Name: fmt.Sprint(i), Open: func() (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(strings.Join(rows, "\n"))), nil
		}})
	}
	sink := rowSink{}
	if follows {
		err = engine.FollowInputs(t.Context(), job, in, sink, tuning, func(bool) error { return nil })
	} else {
		_, err = engine.RunInputs(t.Context(), job, in, sink, tuning)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, rows := range sink {
		slices.Sort(rows)
	}
	return sink
}

var morningAlerts = []string{"apple 1 firing", "fig 3 firing", "fig 9 resolved"}

func TestAWaitInFilesGoesByEventTime(t *testing.T) {
	for _, tuning := range []engine.Tuning{{}, {Shards: 3, BatchRows: 2, CommitBytes: 500}} {
		for _, follows := range []bool{false, true} {
			got := runMorning(t, fmt.Sprintf(lowStock, lowForTenMinutes), follows, tuning)
			if !slices.Equal(got["low"], morningAlerts) {
				t.Errorf("followed: %t: got %q, want %q", follows, got["low"], morningAlerts)
			}
			if last := []string{"apple 1", "fig 9", "other 70", "pear 9"}; !follows && !slices.Equal(got["stock"], last) {
				t.Errorf("the view wrote %q, want only %q", got["stock"], last)
			}
		}
	}
}

// Apples are quiet only for the last 15 minutes, but would seem so for an hour if now() were the file's end from its start.
func TestAWaitOverNowInFilesIsNeverEarly(t *testing.T) {
	text := strings.Replace(fmt.Sprintf(lowStock, lowForTenMinutes), "alerts:", `  quiet: "select item from (select item, max(ts) as seen from sales group by item) where seen < now() - interval '45 minutes'"
alerts:
  silent: {from: quiet, when: item = 'apple', for: 20m}`, 1)
	got := runMorning(t, text, false, engine.Tuning{})
	if got["silent"] != nil || !slices.Equal(got["quiet"], []string{"apple", "pear"}) || !slices.Equal(got["low"], morningAlerts) {
		t.Errorf("got %q", got)
	}
}

func TestAWaitInABacklogGoesByEventTime(t *testing.T) {
	for name, commitBytes := range map[string]int{"one commit": 0, "many commits": 500} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.tuning.CommitBytes, s.tuning.BatchRows = commitBytes, 4
			for partition, rows := range morning() {
				s.send("sales", int32(partition), rows...)
			}
			job := fmt.Sprintf(lowStock, lowForTenMinutes)
			s.drain(job)
			s.expect("shop.low", slices.Clone(morningAlerts)...)

			s.send("sales", 0, "39700,kiwi,1", "39700,plum,1", "43200,other,10")
			s.send("sales", 1, "39900,kiwi,9", "41000,plum,9")
			s.drain(job)
			s.expect("shop.low", append([]string{"plum 1 firing", "plum 9 resolved"}, morningAlerts...)...)
		})
	}
}

func TestAnEditedAlertGoesOnWithItsKeys(t *testing.T) {
	job := fmt.Sprintf(lowStock, lowForTenMinutes)
	for name, edited := range map[string]string{
		"the alert": fmt.Sprintf(lowStock, "when: units < 4, for: 10m"),
		"its input": strings.NewReplacer(`stock: "`, `stock: {revision: 1, sql: "`, `group by item"`, `where n <> 4 group by item"}`).Replace(job),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.send("sales", 0, "36000,apple,1", "36000,pear,4", "36400,fig,2", "36700,other,9")
			s.drain(job)
			s.expect("shop.low", "apple 1 firing", "pear 4 firing")

			s.tuning.Shards = 4
			_, err := engine.Reshard(s.ctx, s.job("shop", job), s.options("resharder"), s.tuning.Shards)
			s.must(err)
			halfway := s.start("a", s.job("shop", strings.Replace(edited, "10m", "11m", 1)))
			halfway.await("edited", func() bool { return strings.Contains(s.log.String(), "the job has changed") })
			halfway.kill()
			s.drain(edited)
			s.expectTable("shop.low", "apple 1 firing", "pear 4 resolved")

			s.send("sales", 0, "37000,other,9")
			s.drain(edited)
			s.expectTable("shop.low", "apple 1 firing", "pear 4 resolved", "fig 2 firing")
			for _, r := range s.records("shop.low") {
				if strings.HasPrefix(terse(r), "apple 1 resolved") {
					t.Error("the apples were resolved meanwhile")
				}
			}
		})
	}
}

func TestARebuiltAlertOnWindowsResolvesWhatOnlyItsOldVersionFired(t *testing.T) {
	job := func(report string) string {
		return reports(report) + "alerts: {busy: {from: minutes, when: sales > 1 and item <> '-'}}"
	}
	old := job(with(minutes, "where: item <> 'fig'"))
	open := func(t *testing.T) *site {
		s := newSite(t)
		s.send("sales", 0, "1,1,apple,1", "2,2,apple,1", "3,3,pear,1", "4,4,pear,1", "5,5,fig,1", "6,6,fig,1")
		s.pass(60)
		s.catchUp(old)
		s.expectRows("shop.busy", "0 60 apple 2 firing", "0 60 pear 2 firing")
		return s
	}
	sellAgain := func(s *site, text string) {
		s.send("sales", 0, "70,1,apple,1", "70,2,apple,1", "70,3,pear,1", "70,4,pear,1", "70,5,fig,1", "70,6,fig,1")
		s.drain(text)
	}
	t.Run("other rows", func(t *testing.T) {
		s, edited := open(t), job(with(minutes, "revision: 1, where: item <> 'pear'"))
		s.tuning.Shards = 4
		_, err := engine.Reshard(s.ctx, s.job("shop", old), s.options("resharder"), s.tuning.Shards)
		s.must(err)
		s.catchUp(edited)
		sellAgain(s, edited)
		s.expectRows("shop.busy", "0 60 apple 2 firing", "0 60 pear 2 firing", "60 120 pear 0 resolved", "60 120 fig 2 firing")
	})
	t.Run("rolled back", func(t *testing.T) {
		s := open(t)
		s.catchUp(job(with(minutes, "revision: 1, where: item <> 'pear'")))
		s.catchUp(old)
		sellAgain(s, old)
		s.expectRows("shop.busy", "0 60 apple 2 firing", "0 60 pear 2 firing", "60 120 pear 0 resolved", "60 120 pear 2 firing")
	})
	t.Run("other groups", func(t *testing.T) {
		s, edited := open(t), job(with(strings.Replace(minutes, "[item]", "[item, n]", 1), "revision: 1, where: item = 'apple'"))
		s.catchUp(edited)
		sellAgain(s, edited)
		s.expectTable("shop.busy", "0 60 apple 2 resolved", "0 60 pear 2 resolved", "60 120 apple 1 2 firing")
	})
}
