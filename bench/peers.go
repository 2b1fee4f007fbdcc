package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// build runs a peer's build the first time.
func (r *rig) build(ctx context.Context, project, tool string, args ...string) error {
	if slices.Contains(r.built, project) {
		return nil
	}
	log.Print("building ", project)
	if _, err := outputOf(exec.CommandContext(ctx, tool, args...)); err != nil {
		return err
	}
	r.built = append(r.built, project)
	return nil
}

// java prepares a peer's process.
func (t *trial) java(ctx context.Context, project string, args []string) (*exec.Cmd, error) {
	dir := filepath.Join(t.root, "bench", project)
	if err := t.build(ctx, project, "mvn", "--batch-mode", "--quiet", "--file", dir, "compile"); err != nil {
		return nil, err
	}
	libraries, err := os.ReadFile(filepath.Join(dir, "target", "classpath"))
	if err != nil {
		return nil, err
	}
	return exec.CommandContext(ctx, t.Java, slices.Concat(strings.Fields(t.JVM), []string{
		"-XX:-UseDynamicNumberOfCompilerThreads", // they stay, so their time can be taken off
		"--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow",
		"-Djava.io.tmpdir=" + t.dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(dir, "target", "classes") + ":" + string(libraries), "bench.Main",
	}, args, t.Set)...), nil
}

// A tooShort says that a peer needs that many times the input to be timed for long enough.
type tooShort struct{ times float64 }

func (t *tooShort) Error() string {
	return fmt.Sprintf("the peer needs %.1f times the input to be timed for long enough", t.times)
}

// measureWarm counts a peer from the end of its warm-up until it has finished. done tells how many records it is through with.
func (t *trial) measureWarm(ctx context.Context, cmd *exec.Cmd, done func() (int64, error), finished func() (bool, error)) (usage, error) {
	p, err := t.start(cmd)
	if err != nil {
		return usage{}, err
	}
	defer p.kill()
	await := func(reached func() (bool, error)) (at usage, err error) {
		err = poll(ctx, 100*time.Millisecond, func() (bool, error) {
			if err := p.alive(); err != nil {
				return false, err
			}
			return reached()
		})
		if err != nil {
			return usage{}, p.failure(err)
		}
		at.Wall, at.BrokerCPU = time.Since(p.started).Seconds(), t.brokerCPU()
		at.CPU, err = cpuSeconds(cmd.Process.Pid)
		return at, err
	}
	all, warmUp := int64(t.records()), int64(0)
	// A peer that reads more than this share while it warms up would be through too soon.
	share := min(t.WarmUp.Seconds()/(t.WarmUp+t.Timed+1).Seconds(), 0.5)
	var working time.Time
	warm, err := await(func() (bool, error) {
		records, err := done()
		if err != nil || records == warmUp {
			return false, err
		}
		if warmUp == 0 {
			working = time.Now()
		}
		warmUp = records
		return float64(warmUp) >= share*float64(all) || time.Since(working) >= t.WarmUp, nil
	})
	if err != nil {
		return usage{}, err
	}
	if warmed := time.Since(working); warmed < t.WarmUp && t.Timed > 0 {
		return usage{}, &tooShort{min(float64(t.WarmUp+t.Timed)/float64(warmed), 8) * float64(warmUp) / float64(all)}
	}
	end, err := await(finished)
	if err != nil {
		return usage{}, err
	}
	p.kill()
	used := usage{Records: all - warmUp, CPU: end.CPU - warm.CPU, Wall: end.Wall - warm.Wall, BrokerCPU: end.BrokerCPU - warm.BrokerCPU, PeakRSS: p.peak}
	if used.Wall < t.Timed.Seconds() {
		return usage{}, &tooShort{(float64(warmUp) + float64(used.Records)*t.Timed.Seconds()/used.Wall) / float64(all)}
	}
	return used, nil
}
