package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/adhoc"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/page"
	"github.com/weir/weir/internal/service/starter"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/topology"
)

const (
	trialRows    = 200
	trialBytes   = 4 << 20
	trialMemory  = 256 << 20
	trialTimeout = 30 * time.Second
)

// trials runs the page's queries, one at a time, over all that a version's sources hold. They leave the job alone.
func (job *devJob) trials() func(ctx context.Context, sql, name string) page.Trial {
	turn := make(chan struct{}, 1)
	return func(ctx context.Context, sql, name string) (t page.Trial) {
		ctx, cancel := context.WithTimeout(ctx, trialTimeout)
		defer cancel()
		var err error
		select {
		case turn <- struct{}{}:
			err = job.try(ctx, sql, name, &t)
			<-turn
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return page.Trial{Error: fmt.Sprintf(`the query took more than %v; run it with "weir sql --job"`, trialTimeout)}
		}
		if fault, ok := errors.AsType[*topology.QueryError](err); ok {
			t.Offset = &fault.Offset
		}
		if err != nil {
			t.Error = err.Error()
		}
		return t
	}
}

func (job *devJob) try(ctx context.Context, sql, name string, t *page.Trial) error {
	note := func(format string, args ...any) { t.Notes = append(t.Notes, fmt.Sprintf(format, args...)) }
	cluster := &adhoc.Cluster{Prefix: job.Prefix, Registry: job.registry, Notef: note, Connect: func(ctx context.Context) (*kafka.Cluster, error) {
		return kafka.Connect(ctx, job.PlainConn(job.log, job.embeddedBroker), job.log)
	}}
	defer cluster.Close()
	tuning := job.tuning()
	tuning.Memory, tuning.Workers = min(tuning.Memory, trialMemory), 1
	q, err := adhoc.Open(ctx, adhoc.Options{
		SQL: sql, JobPath: job.path, JobText: job.text, OnlyNodes: true, Extensions: job.extensions, Cluster: cluster, Tuning: tuning, Notef: note,
	}, false)
	if err != nil {
		return err
	}
	defer q.Close()
	rows := &firstLines{trial: t}
	err = q.Run(ctx, adhoc.Output{Printer: func(planned *plan.Job, _ func()) display.Printer {
		t.Fields = planned.Outputs[0].Fields
		return display.NewPrinter(rows, planned, display.Options{Format: display.JSONL, Outputs: planned.Outputs})
	}})
	if err != nil {
		return err
	}
	if _, err := q.Save(name); err != nil {
		t.Unsaved = strings.NewReplacer("--save: ", "", "so it runs without --save", "but a job's does not").Replace(err.Error())
	} else {
		t.Text = "views:\n" + starter.View(name, sql)
	}
	return nil
}

// firstLines keeps a trial's first rows, and counts all.
type firstLines struct {
	trial *page.Trial
	line  []byte
	kept  int // bytes
}

func (f *firstLines) Write(text []byte) (int, error) {
	for piece := range bytes.Lines(text) {
		if f.line = append(f.line, piece...); piece[len(piece)-1] != '\n' {
			break
		}
		if f.trial.Total++; f.trial.Total <= trialRows && f.kept < trialBytes {
			f.trial.Rows, f.kept = append(f.trial.Rows, bytes.Clone(f.line)), f.kept+len(f.line)
		}
		f.line = f.line[:0]
	}
	return len(text), nil
}
