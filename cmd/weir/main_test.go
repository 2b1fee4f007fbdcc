package main

import (
	"errors"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir/internal/testkit/kafkatest"
)

var update = flag.Bool("update", false, "rewrite the files that scripts compare output with")

// patience bounds a wait. A test that passes never waits this long.
const patience = 40 * time.Second

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"weir": main}) }

// TestScripts runs the real command. Each script starts with a copy of testdata/common.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", UpdateScripts: *update, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("WEIR_HTTP_ADDR", "127.0.0.1:0")
			env.Setenv("WEIR_STATE_DIR", filepath.Join(env.WorkDir, "state"))
			return os.CopyFS(env.WorkDir, os.DirFS(filepath.Join("testdata", "common")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "await": await, "sigterm": sigterm, "get": get, "occupy": occupy, "zstd": compress, "registry": registry,
			"kafka": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("WEIR_BROKERS", strings.Join(kafkatest.Brokers(t), ","))
				ts.Setenv("WEIR_PREFIX", kafkatest.Prefix(t))
			},
		},
	})
}

// exits CODE PROGRAM ARGS... runs a program and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// await FILE PATTERN waits for a match, and sets a variable for each of the pattern's named groups.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	eventually(ts, func() (string, bool) {
		text, _ := os.ReadFile(ts.MkAbs(args[0])) // it may not be there yet
		match := pattern.FindSubmatch(text)
		for i, name := range pattern.SubexpNames() {
			if match != nil && name != "" {
				ts.Setenv(name, string(match[i]))
			}
		}
		return string(text), match != nil
	})
}

// get URL PATTERN waits for a response, status line first, that matches.
func get(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	eventually(ts, func() (string, bool) {
		response, err := http.Get(args[0])
		ts.Check(err)
		body, err := io.ReadAll(response.Body)
		ts.Check(errors.Join(err, response.Body.Close()))
		text := response.Status + "\n" + string(body)
		return text, pattern.MatchString(text)
	})
}

func eventually(ts *testscript.TestScript, try func() (seen string, ok bool)) {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if seen, ok := try(); ok {
			return
		} else if time.Now().After(deadline) {
			ts.Fatalf("no match in:\n%s", seen)
		}
	}
}

// sigterm [N] signals the script's Nth program in the background, counted from 0.
func sigterm(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(append(args, "0")[0])
	ts.Check(err)
	ts.Check(ts.BackgroundCmds()[n].Process.Signal(syscall.SIGTERM))
}

// occupy VARIABLE [PORT] holds a port on loopback that never answers, and sets the variable to its number.
// If PORT is taken already, it leaves it at that.
func occupy(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+append(args, "0")[1])
	if errors.Is(err, syscall.EADDRINUSE) {
		return
	}
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
	ts.Setenv(args[0], strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
}

// zstd FILE writes FILE.zst.
func compress(ts *testscript.TestScript, _ bool, args []string) {
	encoder, err := zstd.NewWriter(nil)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".zst"), encoder.EncodeAll([]byte(ts.ReadFile(args[0])), nil), 0o666))
}
