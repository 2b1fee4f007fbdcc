package processors_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/operator"
)

func TestAHalfDoneRecordGoesOnInAnEditedJob(t *testing.T) {
	const letters, size = `letters: {from: in, steps: [{explode: {letter: "string_split(k, '')"}}, {select: [letter]}]}`, 5000
	r := openRig(t, setup{shards: 1}, parse(t, source+"streams: {"+letters+"}"))
	records, cursor := r.batch(0, []string{"1," + strings.Repeat("a", size) + ",1"}), processors.Cursor{}
	decode := func() {
		in := r.job.Sources[0]
		r.sender.Decode(plan.Feed{Source: in, Format: in.Format}, records, time.Unix(1e9, 0))
	}
	fold := func(room int) operator.Status {
		var results record.Results
		defer r.note(&results)
		return r.sender.Fold(shuffle.Never, &cursor, room, &results)
	}
	if decode(); fold(1) == operator.Done {
		t.Fatal("the record was done at once")
	}

	r.restartAs(parse(t, source+"streams: {"+strings.Replace(letters, "(k,", "(upper(k),", 1)+"}"))
	if decode(); r.sender.Adopt(new(cursor)) {
		t.Error("an edited explode goes on from the old one's marks")
	}
	r.restartAs(parse(t, source+`streams: {a: {from: in, steps: [{explode: {part: "string_split(k, 'b')"}}, {select: [n]}]}, `+letters+"}"))
	if decode(); !r.sender.Adopt(&cursor) || fold(0) != operator.Done {
		t.Fatal("the record does not go on beside a new explode")
	}
	if got := r.net["letters letter:a"]; got != size {
		t.Errorf("%d letters were written, want %d", got, size)
	}
}
