package processors_test

import (
	"fmt"
	"testing"
	"time"
)

const minutely = `
  r: {from: in, by: [k], window: 1m, columns: {rows: count(*)}}
`

func TestSilenceIsAnnouncedOnlyWhileItCanCloseSomething(t *testing.T) {
	for job, want := range map[string]string{
		minutely: "[15s]",
		`  r: {from: in, columns: {rows: count(*)}}`:                                 "[]",
		`  r: {from: in, window: {size: 2m, every: 1m}, columns: {rows: count(*)}}`:  "[15s 1m15s]",
		`  r: {from: in, window: {session: 3s}, columns: {rows: count(*)}}`:          "[6s 7s 8s]",
		minutely + `  hourly: {from: r, window: 1h, columns: {most: max(rows)}}`:     "[15s 59m15s]",
		minutely + "alerts:\n" + `  silent: {from: r, when: rows = 0, remember: 2m}`: "[15s 1m15s 2m15s 3m15s]",
	} {
		r := newRig(t, job)
		ticks := []time.Duration{}
		for silence := 5 * time.Second; len(ticks) < 10; {
			next, more := r.senders.NextClose(r.job.Sources[0], int64(50*time.Second), silence)
			if !more {
				break
			}
			silence, ticks = next, append(ticks, next)
		}
		if got := fmt.Sprint(ticks); got != want {
			t.Errorf("%s\nticks at %s, want %s", job, got, want)
		}
	}
}

func TestASilentPartitionSpeaksOnlyWhenAWindowCloses(t *testing.T) {
	r := newRig(t, minutely+`
  slow: {from: in, window: 5m, columns: {rows: count(*)}}
  total: {from: in, columns: {rows: count(*)}}
`)
	var at []time.Duration
	for silence, ok := time.Second, true; ok; {
		if silence, ok = r.senders.NextClose(r.job.Sources[0], int64(62*time.Second), silence); ok {
			at = append(at, silence)
		}
	}
	if got := fmt.Sprint(at); got != "[3s 1m3s 4m3s]" {
		t.Errorf("it speaks after %s", got)
	}
}

func TestADrainClosesWhatIsOpenAndTheJobGoesOn(t *testing.T) {
	r := newRig(t, minutely)
	r.read(0, "1,a,1")
	r.drain(7)
	r.expect("r final 00:00 k:a rows:1")
	if r.shard.Drained() != 7 {
		t.Errorf("the shard has drained %d", r.shard.Drained())
	}

	r.restart(minutely)
	r.read(0, "61,a,1")
	r.drain(9)
	second := r.shuffle[len(r.shuffle)-1]
	r.shuffle = r.shuffle[:len(r.shuffle)-1]
	r.expect() // the other partition has ended only for the first drain
	r.shuffle = [][]byte{second}
	r.expect("r final 01:00 k:a rows:1")
}
