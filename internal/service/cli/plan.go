package cli

import (
	"io"
	"os"
	"strings"

	"github.com/weir/weir/internal/lang/explain"
	"github.com/weir/weir/internal/lang/plan"
)

type planCommand struct {
	jobArgument
	Format  string `enum:"text,dot,mermaid" default:"text" help:"How to draw the graph: text, dot or mermaid."`
	Against string `placeholder:"OLD" help:"Show what state survives a change from the job file OLD, in place of the graph."`
}

func (planCommand) Help() string {
	return `It connects to nothing. With --against, the exit code is 2 if "weir run" would refuse the change.

Examples:

  weir plan job.yaml
  weir plan job.yaml --format dot | dot -Tsvg > job.svg
  weir plan job.yaml --against <(git show HEAD:job.yaml)`
}

func (c planCommand) Run(b *Build) error {
	if c.Against != "" && c.Format != "text" {
		return usagef("--against prints text only, not %s", c.Format)
	}
	s, err := b.load(request{jobPath: c.Job})
	if err != nil {
		return err
	}
	if c.Against != "" {
		return c.compare(b, s.job)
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

func (c planCommand) compare(b *Build, job *plan.Job) error {
	old, err := b.Load(c.Against, os.LookupEnv)
	if err != nil {
		return usageError{err}
	}
	if err := plan.Unrelated(job.Name, sourceTopics(old), sourceTopics(job)); err != nil && old.Name == job.Name {
		return usagef(`"weir run" would refuse the change: %v`, err)
	}
	text, refused := explain.Changes(old, job)
	_, err = io.WriteString(stdout{}, text)
	if len(refused) > 0 {
		return usagef(`"weir run" would refuse the change to %s`, strings.Join(refused, ", "))
	}
	return err
}

func sourceTopics(job *plan.Job) (topics []string) {
	for _, source := range job.Sources {
		topics = append(topics, source.Topics()...)
	}
	return topics
}
