package record

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func headersFrom(pairs ...string) Headers {
	h := Headers(binary.AppendVarint(nil, int64(len(pairs)/2)))
	for _, text := range pairs {
		h = AppendBytes(h, []byte(text))
	}
	return h
}

// A job may read another's rejects, so a record's own headers may look like Weir's.
func TestARejectKeepsItsRecordsOwnHeaders(t *testing.T) {
	own := []string{"trace", "1", ReasonHeader, "late", ReplayHeader, `{"run":1}`}
	r := ReadReject(nil, nil, headersFrom(append(own, ReasonHeader, "eval", NodeHeader, "n", PartitionHeader, "2", OffsetHeader, "3", ReplayHeader, `{"run":7,"timestamp":5}`)...))
	if r.Reason != Eval || r.Node != "n" || r.Partition != 2 || r.Offset != 3 || r.Replay != (Replay{Run: 7, Timestamp: 5}) || !bytes.Equal(r.Headers, headersFrom(own...)) {
		t.Errorf("got %+v", r)
	}
}

func TestRejectsThatCannotBeReplayed(t *testing.T) {
	for _, last := range [][]string{
		{}, {ReplayHeader, "{"}, {ReplayHeader, `{"run":7,"missed":"what a later release means"}`},
		{ReplayHeader, `{"run":7}`, TruncatedHeader, "true"}, {ReplayHeader, `{"run":7}`, OffsetHeader, "-1"},
	} {
		if r := ReadReject(nil, nil, headersFrom(append([]string{ReasonHeader, "eval", PartitionHeader, "0", OffsetHeader, "0"}, last...)...)); r.Replay.Run != 0 {
			t.Errorf("%q can be replayed", last)
		}
	}
}
