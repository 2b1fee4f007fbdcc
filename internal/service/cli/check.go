package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

type checkCommand struct{ jobArgument }

func (checkCommand) Help() string {
	return `Every fault is listed at once, with its file, line and column. The exit code is then 2.
A note points to each view whose state nothing bounds, and says what would.

Example:

  weir check job.yaml`
}

func (c checkCommand) Run(b *Build) error {
	s, err := b.load(request{jobPath: c.Job})
	if err != nil {
		return err
	}
	for _, view := range s.job.Views {
		for _, growth := range view.Growth {
			notef("%s:%d: view %s: %s", c.Job, growth.Line, view.Name, display.Escape(growth.Text))
		}
	}
	return s.printValid()
}

func (s *setup) printValid() error {
	counts := map[plan.NodeKind]int64{}
	for _, n := range s.job.Nodes {
		counts[n.Kind]++
	}
	var parts []string
	for _, n := range slices.CompactFunc(slices.Clone(s.job.Nodes), func(a, b plan.Node) bool { return a.Kind == b.Kind }) {
		parts = append(parts, display.Count(counts[n.Kind], string(n.Kind)))
	}
	_, err := fmt.Fprintf(stdout{}, "%s is valid: %s\n", s.job.Name, strings.Join(parts, ", "))
	return err
}
