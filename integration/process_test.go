//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weir/weir/integration/internal/proxy"
)

const sessionTimeout = 3 * time.Second

// An instance is how weir is started: the same one again is a restart, with the same state folder.
type instance struct {
	*site
	name   string
	binary func() (string, error)
	env    []string
}

// instance takes the job's text.
func (s *site) instance(name, job string) instance {
	return instance{site: s, name: name, binary: releaseBinary}.with(
		"WEIR_JOB_YAML="+job,
		"WEIR_BROKERS="+strings.Join(s.brokers, ","),
		"WEIR_PREFIX="+s.prefix,
		"WEIR_INSTANCE_ID="+name,
		"WEIR_STATE_DIR="+filepath.Join(s.dir, name),
		"WEIR_HTTP_ADDR=127.0.0.1:0",
		"AWS_EC2_METADATA_DISABLED=true",
		"WEIR_COMMIT_INTERVAL=100ms",
		"WEIR_MEMORY=256MiB",
		"WEIR_WORKERS=2",
		fmt.Sprint("WEIR_SHARDS=", shards),
		fmt.Sprint("WEIR_SESSION_TIMEOUT=", sessionTimeout),
	)
}

// with adds or replaces environment variables.
func (i instance) with(env ...string) instance {
	i.env = slices.Concat(i.env, env)
	return i
}

func (i instance) withJob(job string) instance { return i.with("WEIR_JOB_YAML=" + job) }

// proxied sends the instance's requests through a proxy of its own.
func (i instance) proxied() (instance, *proxy.Proxy) {
	p, err := proxy.Start(i.brokers)
	i.must(err)
	i.Cleanup(p.Close)
	return i.with("WEIR_BROKERS=" + strings.Join(p.Brokers(), ",")), p
}

func (i instance) stateDir() string { return filepath.Join(i.dir, i.name) }

// start runs the service. Should it exit unasked, the test fails at once.
func (i instance) start(flags ...string) *process {
	i.Helper()
	return i.spawn(false, append([]string{"run"}, flags...))
}

// command starts a command that is meant to end by itself.
func (i instance) command(args ...string) *process {
	i.Helper()
	return i.spawn(true, args)
}

func (i instance) drain(flags ...string) {
	i.Helper()
	i.command(append([]string{"run", "--drain"}, flags...)...).expectExit(0)
}

func (i instance) spawn(mayExit bool, args []string) *process {
	i.Helper()
	binary, err := i.binary()
	i.must(err)
	p := &process{site: i.site, name: fmt.Sprintf("%03d-%s", len(i.processes), i.name), exited: make(chan struct{})}
	p.mayExit.Store(mayExit)
	p.logFile = filepath.Join(i.logDir, p.name+".log")
	log, err := os.Create(p.logFile)
	i.must(err)
	p.cmd = exec.Command(binary, args...)
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = i.dir, i.env, log, log
	p.cmd.SysProcAttr = dieWithParent()
	i.must(errors.Join(p.cmd.Start(), log.Close()))
	i.processes = append(i.processes, p)
	go func() {
		_ = p.cmd.Wait() // ProcessState says the same
		if !p.mayExit.Load() {
			i.abandon(fmt.Errorf("%s ended unasked: %v", p.name, p.cmd.ProcessState))
		}
		close(p.exited)
	}()
	return p
}

// A process is one run of the binary.
type process struct {
	*site
	name    string
	cmd     *exec.Cmd
	logFile string
	mayExit atomic.Bool
	exited  chan struct{}
}

func (p *process) signal(signal syscall.Signal) {
	p.Helper()
	p.must(p.cmd.Process.Signal(signal))
}

// freeze returns once every thread has stopped, which is some time after the signal is sent.
func (p *process) freeze() {
	p.Helper()
	p.signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	p.must(err)
}

// stop expects a clean exit on SIGTERM.
func (p *process) stop() {
	p.Helper()
	// A first line of log shows that the process is far enough to have a signal handler.
	p.awaitLog(`\n`)
	p.mayExit.Store(true)
	p.signal(syscall.SIGTERM)
	p.expectExit(0)
}

func (p *process) kill() {
	p.mayExit.Store(true)
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.exited
}

// expectExit waits for an exit code. The last line of the log must match every pattern.
func (p *process) expectExit(code int, patterns ...string) {
	p.Helper()
	p.awaitClosed(p.exited, p.name+" to exit")
	if p.cmd.ProcessState.ExitCode() != code {
		p.Fatalf("%s: %v, want exit status %d", p.name, p.cmd.ProcessState, code)
	}
	last := p.tail(1)
	for _, pattern := range patterns {
		if !matches(pattern, last) {
			p.Errorf("the last words of %s do not match %q: %s", p.name, pattern, last)
		}
	}
}

func (p *process) awaitLog(pattern string) {
	p.Helper()
	p.await(func(context.Context) error {
		if !matches(pattern, p.log()) {
			return fmt.Errorf("%s has not logged %q", p.name, pattern)
		}
		return nil
	})
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("(?i)" + pattern).MatchString(text)
}

func (p *process) log() string {
	text, err := os.ReadFile(p.logFile)
	p.must(err)
	return string(text)
}

func (p *process) tail(lines int) string {
	all := strings.Split(strings.TrimSpace(p.log()), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

func (s *site) killProcesses() {
	for _, p := range s.processes {
		p.kill()
	}
}

// endProcesses kills what still runs, and after a failure shows how the latest processes ended.
// go test -artifacts keeps all the logs whole.
func (s *site) endProcesses() {
	s.killProcesses()
	if cause := context.Cause(s.ctx); !errors.Is(cause, context.Canceled) && cause != nil {
		s.Error(cause)
	}
	if s.Failed() {
		for _, p := range s.processes[max(0, len(s.processes)-5):] {
			s.Logf("end of the log of %s:\n%s", p.name, p.tail(25))
		}
	}
}
