package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/explain"
	"github.com/weir/weir/internal/lang/plan"
)

type planCommand struct {
	jobArgument
	Format  string `enum:"text,dot,mermaid" default:"text" help:"How to draw the graph: text, dot or mermaid."`
	Against string `placeholder:"OLD" help:"Show what a change from the job file OLD keeps and backfills, in place of the graph."`
}

func (planCommand) Help() string {
	return `With --against, the exit code is 2 if "weir run" would refuse the change. If WEIR_BROKERS is set, it then also asks the cluster how much history there is. Otherwise it connects to nothing.

Examples:

  weir plan job.yaml
  weir plan job.yaml --format dot | dot -Tsvg > job.svg
  weir plan job.yaml --against <(git show HEAD:job.yaml)`
}

func (c planCommand) Run(ctx context.Context, b *Build) error {
	if c.Against != "" && c.Format != "text" {
		return usagef("--against prints text only, not %s", c.Format)
	}
	s, err := b.load(request{jobPath: c.Job})
	if err != nil {
		return err
	}
	if c.Against != "" {
		return c.compare(ctx, b, s)
	}
	return s.printPlan(c.Format)
}

func (s *setup) printPlan(format string) error {
	draw := explain.Text
	switch format {
	case "dot":
		draw = explain.Dot
	case "mermaid":
		draw = explain.Mermaid
	}
	_, err := io.WriteString(stdout{}, draw(s.job, s.Prefix))
	return err
}

func (c planCommand) compare(ctx context.Context, b *Build, s *setup) error {
	job := s.job
	old, err := b.Load(c.Against, os.LookupEnv)
	if err != nil {
		return usageError{err}
	}
	if err := plan.Unrelated(job.Name, sourceTopics(old), sourceTopics(job)); err != nil && old.Name == job.Name {
		return usagef(`"weir run" would refuse the change: %v`, err)
	}
	if old.Name != job.Name {
		_, err = fmt.Fprintf(stdout{}, "%s is another job than %s: it starts afresh, with a group and state of its own.\n", job.Name, old.Name)
		return err
	}
	text, refused := explain.Changes(s.preview(ctx, old))
	_, err = io.WriteString(stdout{}, text)
	if len(refused) > 0 {
		return usagef(`"weir run" would refuse the change to %s`, strings.Join(refused, ", "))
	}
	return err
}

// preview asks the cluster, if there is one and it answers.
func (s *setup) preview(ctx context.Context, old *plan.Job) []plan.Change {
	why := "Set WEIR_BROKERS to see"
	if len(s.Brokers) > 0 {
		changes, err := s.previewOnCluster(ctx, old)
		if err == nil {
			return changes
		}
		why = fmt.Sprintf("The cluster could not be asked (%v) about", err)
	}
	_, changes := edition.Next(old.Manifest(), edition.First(old), s.job, &edition.Facts{Now: time.Now(), Watermark: shuffle.Never})
	if slices.ContainsFunc(changes, func(c plan.Change) bool { return c.Verdict == plan.Backfilled }) {
		notef("%s how many records there are to read, and whether retention has left enough of them.\n", why)
	}
	return changes
}

func (s *setup) previewOnCluster(ctx context.Context, old *plan.Job) ([]plan.Change, error) {
	cluster, err := connect(ctx, s) // the engine would wait for the brokers without end
	if err != nil {
		return nil, err
	}
	cluster.Close()
	return engine.Preview(ctx, old, s.job, s.engineOptions())
}

func sourceTopics(job *plan.Job) (topics []string) {
	for _, source := range job.Sources {
		topics = append(topics, source.Topics()...)
	}
	return topics
}
