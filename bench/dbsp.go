package main

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// runDBSP counts the whole process, as for Weir: it has nothing to warm up.
func runDBSP(ctx context.Context, t *trial) (usage, error) {
	target := cmp.Or(os.Getenv("CARGO_TARGET_DIR"), filepath.Join(t.Dir, "cargo"))
	manifest := filepath.Join(t.root, "bench", "dbsp", "Cargo.toml")
	if err := t.build(ctx, "dbsp", "cargo", "build", "--quiet", "--release", "--locked", "--manifest-path", manifest, "--target-dir", target); err != nil {
		return usage{}, err
	}
	inputs, err := t.prepareTopics(ctx)
	if err != nil {
		return usage{}, err
	}
	args := append([]string{t.name, t.Brokers, t.outputTopics()[0], strconv.Itoa(t.records())}, inputs...)
	used, err := t.measureWhole(exec.CommandContext(ctx, filepath.Join(target, "release", "bench-dbsp"), args...))
	if err != nil {
		return usage{}, err
	}
	return t.checkTopics(ctx, used, false)
}
