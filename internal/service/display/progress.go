package display

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	progressDelay = 700 * time.Millisecond // shorter work shows no bar
	progressPace  = 200 * time.Millisecond
	barWidth      = 24
	eraseRest     = "\x1b[K"
)

// A Progress is a bar on a terminal's last line.
type Progress struct {
	Done *atomic.Int64
	// Stop erases the bar. It may be called more than once.
	Stop func()
}

// A Unit writes an amount of what a Progress counts.
type Unit func(int64) string

// Bytes is a Unit.
func Bytes(n int64) string { return humanize.IBytes(uint64(n)) }

// Records is a Unit.
func Records(n int64) string { return Count(n, "record") }

// StartProgress shows the way to a total of bytes, which is 0 if it is not known.
func StartProgress(terminal io.Writer, columns int, total int64) *Progress {
	return FollowProgress(terminal, columns, new(atomic.Int64), total, Bytes)
}

// FollowProgress is StartProgress for any count.
func FollowProgress(terminal io.Writer, columns int, done *atomic.Int64, total int64, unit Unit) *Progress {
	stop, stopped := make(chan struct{}), make(chan struct{})
	p := &Progress{Done: done, Stop: sync.OnceFunc(func() {
		close(stop)
		<-stopped
	})}
	go func() {
		defer close(stopped)
		for began, wait := time.Now(), progressDelay; ; wait = progressPace {
			select {
			case <-stop:
				if wait == progressPace {
					_, _ = io.WriteString(terminal, eraseRest)
				}
				return
			case <-time.After(wait):
				// The cursor goes back, so that a log line takes the bar's place.
				_, _ = io.WriteString(terminal, clip(progressLine(p.Done.Load(), total, time.Since(began), unit), columns-1)+eraseRest+"\r")
			}
		}
	}()
	return p
}

func progressLine(done, total int64, elapsed time.Duration, size Unit) string {
	rate := size(int64(float64(done)/elapsed.Seconds())) + "/s"
	if total == 0 {
		return size(done) + " read, " + rate
	}
	share := min(float64(done)/float64(total), 1)
	filled := int(share * barWidth)
	line := fmt.Sprintf("%s%s %3d%% of %s", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), int(share*100), size(total))
	switch share {
	case 1:
		return line + ", finishing"
	case 0:
		return line
	}
	return fmt.Sprintf("%s, %s, %v left", line, rate, (time.Duration(float64(elapsed)*(1-share)/share) + time.Second).Truncate(time.Second))
}
