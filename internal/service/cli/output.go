package cli

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/suggest"
	"github.com/weir/weir/internal/service/display"
)

// outputFlags choose how local and dev print results.
type outputFlags struct {
	Format *display.Format `enum:"table,jsonl,csv" placeholder:"FORMAT" help:"table, jsonl or csv. By default a terminal gets tables and a pipe JSON lines."`
	Only   string          `placeholder:"NODE" help:"Print the rows of this node alone."`

	beforePrinting func() // may be nil
}

// outputs returns the written nodes that the user wants to see.
func (f outputFlags) outputs(job *plan.Job) ([]*plan.Output, error) {
	if f.Only == "" {
		return job.Outputs, nil
	}
	var nodes []string
	for _, out := range job.Outputs {
		nodes = append(nodes, out.Node)
	}
	if i := slices.Index(nodes, f.Only); i >= 0 {
		return job.Outputs[i : i+1], nil
	}
	if meant, ok := suggest.Closest(f.Only, nodes); ok {
		return nil, usagef("--only: the job writes no node %q; did you mean %q?", f.Only, meant)
	}
	return nil, usagef("--only: the job writes no node %q; it writes %s", f.Only, strings.Join(nodes, ", "))
}

func (f outputFlags) stdoutPrinter(job *plan.Job, outputs []*plan.Output) display.Printer {
	options := display.Options{Format: display.JSONL, Outputs: outputs}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		options.Format = display.Table
		options.Styled = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	if f.Format != nil {
		options.Format = *f.Format
	}
	var w stdout
	if info, err := os.Stdout.Stat(); err != nil || !info.Mode().IsRegular() { // the rows may end up on the terminal
		w.before = f.beforePrinting
	}
	return display.NewPrinter(w, job, options)
}

// stdout tells a closed pipe from other failures, a broker's broken connection among them.
type stdout struct{ before func() }

func (w stdout) Write(p []byte) (int, error) {
	if w.before != nil {
		w.before()
	}
	n, err := os.Stdout.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		return n, errOutputClosed
	}
	return n, err
}
