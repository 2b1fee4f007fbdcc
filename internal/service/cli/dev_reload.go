package cli

import (
	"bytes"
	"context"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// savePace is how often the job file is read. Polling sees every editor's way of saving, on every file system.
const savePace = 150 * time.Millisecond

// A jobFile notices that a job has been saved.
type jobFile struct {
	path     string // empty if the job is in no file that can be read again
	text     []byte // as last loaded
	load     func(path string) (*devJob, error)
	mistakes atomic.Pointer[string]
}

// follow starts from what the file holds now.
func (f *jobFile) follow(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		f.path = path
		f.text, _ = os.ReadFile(path) // loading has reported that
	}
}

// awaitGoodSave shows the mistakes of other saves. It returns nil if ctx ends first.
func (f *jobFile) awaitGoodSave(ctx context.Context, meanwhile string) *devJob {
	if f.path == "" {
		<-ctx.Done()
		return nil
	}
	ticker := time.NewTicker(savePace)
	defer ticker.Stop()
	for last := f.text; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		// While an editor writes the file, it may be missing, empty or incomplete.
		text, err := os.ReadFile(f.path)
		settled := bytes.Equal(text, last)
		if last = text; err != nil || len(text) == 0 || !settled || bytes.Equal(text, f.text) {
			continue
		}
		f.text = text
		job, err := f.load(f.path)
		if err == nil {
			f.mistakes.Store(nil)
			return job
		}
		f.show(err, meanwhile)
	}
}

func (f *jobFile) show(err error, meanwhile string) {
	text := err.Error() + "\n" + meanwhile
	f.mistakes.Store(&text)
	notef("\n%s\n", text)
}

func (f *jobFile) shown() string {
	if text := f.mistakes.Load(); text != nil {
		return *text
	}
	return ""
}

// A lentListener serves one version of the job. Closing it leaves the port open, so that clients wait for the next.
type lentListener struct{ *net.TCPListener }

func lend(l net.Listener) net.Listener {
	lent := lentListener{l.(*net.TCPListener)}
	_ = lent.SetDeadline(time.Time{}) // if it is closed, Accept says so
	return lent
}

func (l lentListener) Close() error { return l.SetDeadline(time.Unix(1, 0)) }
