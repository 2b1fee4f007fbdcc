package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/prometheus/procfs"
)

// The page's generated parts lie between these lines.
const (
	figuresBegin = "<!-- `go run ./bench report` writes from here -->\n"
	stressBegin  = "<!-- `go run ./bench report` writes the runs of `stress` from here -->\n"
	figuresEnd   = "<!-- to here -->\n"
)

// publish puts the tables and the chart of all that the results file holds into docs/.
func (o options) publish(ctx context.Context) error {
	tables, drawing, err := o.report()
	if err != nil {
		return err
	}
	root, err := checkoutRoot(ctx)
	if err != nil {
		return err
	}
	machine, err := o.describeMachine(ctx)
	if err != nil {
		return err
	}
	path := filepath.Join(root, "docs", "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	filled, err := withFigures(string(page), machine+"\n\n![Weir against the faster peer, on each workload](performance.svg)\n\n"+tables)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	results, err := o.readResults()
	if table := stressTable(results); table != "" {
		filled, err = withPart(filled, stressBegin, table)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	log.Print("writing ", path)
	return errors.Join(
		os.WriteFile(path, []byte(filled), 0o644),
		os.WriteFile(filepath.Join(root, "docs", "performance.svg"), []byte(drawing), 0o644))
}

func withFigures(page, figures string) (string, error) { return withPart(page, figuresBegin, figures) }

func withPart(page, begin, figures string) (string, error) {
	before, rest, _ := strings.Cut(page, begin)
	_, after, found := strings.Cut(rest, figuresEnd)
	if !found {
		return "", fmt.Errorf("it lacks the lines %q and %q", begin, figuresEnd)
	}
	return before + begin + "\n" + strings.TrimSpace(figures) + "\n\n" + figuresEnd + after, nil
}

func (o options) describeMachine(ctx context.Context) (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, cpuErr := proc.CPUInfo()
	memory, memoryErr := proc.Meminfo()
	java, javaErr := outputOf(exec.CommandContext(ctx, o.Java, "--version"))
	if err := errors.Join(cpuErr, memoryErr, javaErr); err != nil {
		return "", err
	}
	return fmt.Sprintf("Measured on %d cores (%s) and %.0f GiB of memory, shared with the broker: %s/%s, %s, %s.",
		runtime.NumCPU(), cpus[0].ModelName, float64(*memory.MemTotalBytes)/(1<<30), runtime.GOOS, runtime.GOARCH,
		runtime.Version(), strings.Join(strings.Fields(java)[:2], " ")), nil
}

// renewProfile runs Weir on each workload, and merges the CPU profiles into the one that guides the compiler.
func (r *rig) renewProfile(ctx context.Context) error {
	merge := []string{"tool", "pprof", "-proto", "-output", filepath.Join(r.root, "cmd", "weir", "default.pgo")}
	for _, w := range r.chosenWorkloads() {
		// Short workloads are repeated, so that each has about the same weight.
		for seconds := 0.0; seconds < 6; {
			profile := filepath.Join(r.Dir, fmt.Sprintf("%d.prof", len(merge)))
			r.CPUProfile, merge = profile, append(merge, profile)
			r.atClose(func() error { return os.Remove(profile) })
			used, err := r.try(ctx, w, drainWeir(everySecond))
			if err != nil {
				return err
			}
			seconds += used.CPU
		}
	}
	_, err := outputOf(exec.CommandContext(ctx, "go", merge...))
	return err
}
