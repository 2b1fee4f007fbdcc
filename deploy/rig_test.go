// Package deploy tests the files here without a container engine: it renders them with their own
// tools, and runs the commands and environment that come out as plain processes on loopback.
// A test whose tool is missing is skipped.
package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/service/settings"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

// patience bounds a wait. A test that passes never waits this long.
const patience = time.Minute

// The test binary doubles as weir, which saves linking another.
func TestMain(m *testing.M) {
	if os.Getenv("WEIR_TEST_AS_COMMAND") != "" {
		weir.Main()
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not installed", name)
	}
	return exec.Command(name, args...)
}

func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaints)
	}
	return out
}

// background starts a process. stop ends it as a container engine would, and expects a clean exit.
func background(t *testing.T, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	var logged strings.Builder
	cmd.Stdout, cmd.Stderr = &logged, &logged
	must(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
			t.Errorf("%s: %v", cmd, err)
		}
	})
	t.Cleanup(func() {
		if stop(); t.Failed() {
			t.Logf("log of %s:\n%s", cmd, &logged)
		}
	})
	return stop
}

func await(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func get(url, token string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, reply.Status, body)
	}
	return string(body), cmp.Or(err, reply.Body.Close())
}

func freeAddr(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

// A host stands in for a container engine.
type host struct {
	t               *testing.T
	brokers, prefix string
}

func newHost(t *testing.T) host {
	return host{t, strings.Join(kafkatest.Brokers(t), ","), kafkatest.Prefix(t)}
}

// A container has a folder in place of its file system, and an address on loopback in place of its own.
type container struct {
	host
	root, addr string
	env        map[string]string
}

func (h host) container(env map[string]string) container {
	for _, stray := range settings.Strays(env) {
		h.t.Errorf("Weir does not read %s", stray.Name)
	}
	return container{host: h, root: h.t.TempDir(), addr: freeAddr(h.t), env: env}
}

func (c container) mount(path, text string) {
	path = filepath.Join(c.root, path)
	must(c.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)))
}

// weir runs with the image's environment and the container's, moved to its folder and address.
func (c container) weir(args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(c.t, err)
	cmd := exec.Command(self, args...)
	cmd.Env = imageEnv(c.t)
	for name, value := range c.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	for i, variable := range cmd.Env {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(value, "/") {
			cmd.Env[i] = name + "=" + c.root + value
		} else if value == ":8080" || value == "127.0.0.1:8080" {
			cmd.Env[i] = name + "=" + c.addr
		}
	}
	cmd.Env = append(cmd.Env, "WEIR_TEST_AS_COMMAND=1", "WEIR_BROKERS="+c.brokers, "WEIR_PREFIX="+c.prefix)
	return cmd
}

func imageEnv(t *testing.T) (env []string) {
	for line := range strings.Lines(read(t, "../Dockerfile")) {
		if variables, found := strings.CutPrefix(line, "ENV "); found {
			env = append(env, strings.Fields(variables)...)
		}
	}
	return env
}
