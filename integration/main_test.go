//go:build unix

// Package integration drives the built weir binary as its users do: through its command line,
// signals, state folder and Kafka. It uses the embedded broker, or those in WEIR_TEST_BROKERS.
package integration

import (
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// root is the checkout, as seen from this package.
const root = ".."

// Each binary is built when a test first needs it.
var (
	releaseBinary func() (string, error)
	faultyBinary  func() (string, error) // obeys WEIR_TEST_FAULT
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them fit at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	dir, err := os.MkdirTemp("", "weir-integration")
	if err != nil {
		log.Fatal(err)
	}
	releaseBinary = sync.OnceValues(func() (string, error) { return build(filepath.Join(dir, "weir")) })
	faultyBinary = sync.OnceValues(func() (string, error) { return build(filepath.Join(dir, "weir-faulty"), "-tags=faults") })
	m.Run()
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
}

func build(binary string, flags ...string) (string, error) {
	if err := dependOnSources(); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary)
	cmd.Args = append(append(cmd.Args, flags...), "./cmd/weir")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building weir: %w\n%s", err, out)
	}
	return binary, nil
}

// dependOnSources lists the checkout's folders. The go command reuses a test's result until a file
// or folder that the test itself opened has changed, and cannot see what a child process compiles.
func dependOnSources() error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
}
