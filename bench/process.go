package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// A process is a running engine.
type process struct {
	cmd     *exec.Cmd
	log     string
	started time.Time

	done  chan struct{} // closed once the fields below are set
	ended time.Time
	peak  uint64 // resident bytes
	err   error
}

func startProcess(cmd *exec.Cmd, logPath string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the child has its own copy
	cmd.Stderr = log
	p := &process{cmd: cmd, log: logPath, started: time.Now(), done: make(chan struct{})}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go p.watch()
	return p, nil
}

// watch follows the kernel's high-water mark. The one that wait reports starts from the parent's size.
func (p *process) watch() {
	defer close(p.done)
	exited := make(chan error)
	go func() { exited <- p.cmd.Wait() }()
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case p.err = <-exited:
			p.ended = time.Now()
			return
		case <-tick:
			if proc, err := procfs.NewProc(p.cmd.Process.Pid); err == nil {
				status, _ := proc.NewStatus() // zero once it has exited
				p.peak = max(p.peak, status.VmHWM)
			}
		}
	}
}

func (p *process) wait() error {
	<-p.done
	if p.err != nil {
		return p.failure(p.err)
	}
	return nil
}

func (p *process) failure(err error) error {
	log, _ := os.ReadFile(p.log)
	return fmt.Errorf("%s: %w\n%s", p.cmd.Path, err, log[max(0, len(log)-4000):])
}

// alive fails if the process has ended.
func (p *process) alive() error {
	select {
	case <-p.done:
		return p.failure(errors.Join(errors.New("ended early"), p.err))
	default:
		return nil
	}
}

func (p *process) stop(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal) // it may have ended
	<-p.done
}

func (p *process) kill() { p.stop(os.Kill) }

// cpuUsed is the CPU seconds of a process that has ended.
func (p *process) cpuUsed() float64 {
	return (p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()).Seconds()
}

// cpuSeconds is the CPU time of a live process so far, without that of a JVM's compiler threads.
func cpuSeconds(pid int) (float64, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return 0, err
	}
	seconds := stat.CPUTime()
	threads, err := procfs.AllThreads(pid)
	for _, thread := range threads {
		if stat, err := thread.Stat(); err == nil && strings.Contains(stat.Comm, "CompilerThre") {
			seconds -= stat.CPUTime()
		}
	}
	return seconds, err
}
