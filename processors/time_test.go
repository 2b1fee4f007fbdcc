package processors_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"
)

const minutely = `
  r: {from: in, by: [k], window: 1m, columns: {rows: count(*)}}
`

func TestAWindowClosesOnceEveryPartitionHasPassedIt(t *testing.T) {
	r := newRig(t, minutely)
	r.read(0, "58,a,1", "63,a,1", "50,a,1", "65,a,1", "59,a,1")
	r.expect("r late 59,a,1")
	r.read(1, "10,a,1", "64,b,1")
	r.expect()
	r.read(1, "65,b,1")
	r.expect("r final 00:00 k:a rows:3")
	if r.groups() != 2 {
		t.Errorf("%d groups are stored, want the open window's 2", r.groups())
	}
}

func TestAnIdlePartitionHoldsNothingBack(t *testing.T) {
	r := newRig(t, minutely)
	r.read(0, "1,a,1", "70,a,1")
	r.idle(1, time.Minute)
	r.expect("r final 00:00 k:a rows:1")

	r.read(1, "2,a,1", "3,a,1", "61,a,1")
	r.expect(`r late {"group":{"window_start":"1970-01-01T00:00:00Z","k":"a"},"partials":{"count(*)":2},"records":2,"offsets":[{"partition":1,"first":2,"last":4}]}`)
	r.read(0, "500,a,1")
	r.expect() // it holds windows open again
}

func TestSilenceClosesTheOpenWindowsAndNoMore(t *testing.T) {
	r := newRig(t, `
  r: {from: in, where: n > 0, window: 1m, columns: {rows: count(*)}}
`)
	r.read(0, "59,a,1", "62,a,0")
	r.idle(1, time.Hour)
	r.idle(0, 2*time.Second)
	r.expect()
	r.idle(0, time.Hour)
	r.expect("r final 00:00 rows:1")
	r.read(0, "63,a,1")
	r.drain(1)
	r.expect("r final 01:00 rows:1")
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

func TestALargeWindowClosesOverManyCommitsAndRestarts(t *testing.T) {
	r := newRig(t, minutely)
	var want []string
	for i := range 50 {
		r.read(0, fmt.Sprintf("1,k%02d,1", i))
		want = append(want, fmt.Sprintf("r final 00:00 k:k%02d rows:1", i))
	}
	r.drain(1)
	commits := 0
	for r.commit(2000); r.shard.Behind(); r.commit(2000) {
		if commits++; r.shard.Drained() != 0 {
			t.Fatal("drained with rows left to write")
		}
		r.restart(minutely)
	}
	r.expect(want...)
	if commits < 5 || r.groups() != 0 {
		t.Errorf("%d commits left %d groups", commits, r.groups())
	}
}

func TestUpdatesFollowChangesAndTakeBackRows(t *testing.T) {
	const job = `
  r: {from: in, by: [k], columns: {total: sum(n)}, having: total > 5}
`
	r := newRig(t, job)
	r.read(0, "1,a,3", "1,b,9")
	r.read(1, "1,b,1")
	r.expect("r k:b total:10")
	r.restart(job)
	r.read(0, "1,a,1", "1,b,-9")
	r.expect("r delete k:b")
	r.read(0, "1,a,9223372036854775803")
	r.expect("r k:a total:9223372036854775807")
	r.read(0, "1,a,1")
	r.expect("r delete k:a", `r eval {"k":"a","total":null}`)
	r.read(0, "1,a,-2")
	r.expect("r k:a total:9223372036854775806")
}

func TestAGroupKeepsNoGiantText(t *testing.T) {
	r := newRig(t, `
  r: {from: in, columns: {last: max(k)}}
  unaffected: {from: in, columns: {rows: count(k)}}
`)
	giant := "1," + strings.Repeat("x", 64<<10+1) + ",1"
	r.read(0, "1,a,1", giant)
	r.expect("r too_large "+giant[:200], "r last:a", "unaffected rows:2")
}

func TestGroupsAreWrittenInTheOrderOfTheirValues(t *testing.T) {
	r := newRig(t, `
  r: {from: in, by: {k: k, half: n / 2}, window: 1m, columns: {rows: count(*)}}
`)
	r.read(0, "1,,1", "1,a\x00,1", "1,a,", "1,a,1", "1,a,-1", "1,a\x00b,0", "1,a,-4")
	r.drain(1)
	r.expect("r final 00:00 k:a half:-2 rows:1", "r final 00:00 k:a half:-0.5 rows:1", "r final 00:00 k:a half:0.5 rows:1",
		"r final 00:00 k:a half:null rows:1", `r final 00:00 k:a\u0000 half:0.5 rows:1`, `r final 00:00 k:a\u0000b half:0 rows:1`,
		"r final 00:00 k:null half:0.5 rows:1")
}

func TestIdlenessDoesNotOutliveARebalance(t *testing.T) {
	r := newRig(t, minutely)
	r.idle(1, time.Minute)
	r.round++
	r.read(0, "1,a,1", "70,a,1")
	r.expect()
	r.restart(minutely)
	r.read(0, "71,a,1")
	r.expect()
	r.idle(1, time.Minute)
	r.expect("r final 00:00 k:a rows:1")
}

func TestACommitsSizeCoversItsKeys(t *testing.T) {
	r := newRig(t, `
  r: {from: in, by: [k, n], columns: {rows: count(*)}}
`)
	var rows []string
	for i := range 100 {
		rows = append(rows, fmt.Sprint("1,", strings.Repeat("x", 10_000), ",", i))
	}
	r.read(0, rows...)
	if sent := len(bytes.Join(r.shuffle, nil)); r.folded < sent {
		t.Errorf("partials said to take %d bytes were sent as %d", r.folded, sent)
	}
}
