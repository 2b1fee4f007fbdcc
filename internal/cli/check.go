package cli

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/display"
)

type checkCommand struct{ jobArgument }

func (checkCommand) Help() string {
	return `Every fault is listed at once, with its file, line and column. The exit code is then 2.

Example:

  weir check job.yaml`
}

func (c checkCommand) Run() error {
	s, err := load(request{jobPath: c.Job})
	if err != nil {
		return err
	}
	parts := []string{display.Count(int64(len(s.job.Sources)), "source")}
	if n := len(s.job.Streams); n > 0 {
		parts = append(parts, display.Count(int64(n), "stream"))
	}
	if n := len(s.job.Reports); n > 0 {
		parts = append(parts, display.Count(int64(n), "report"))
	}
	_, err = fmt.Fprintf(stdout{}, "%s is valid: %s\n", s.job.Name, strings.Join(parts, ", "))
	return err
}
