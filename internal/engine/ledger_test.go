package engine

import (
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/processors"
)

func TestPositionsOfFormat1StillOpen(t *testing.T) {
	const stamped = `{"weir":1,"plan":11,"state":12,"shuffle":18446744073709551615,"shards":8,`
	source, shard, moved, foreign := kafka.Partition{Index: 0}, kafka.Partition{Index: 1}, kafka.Partition{Index: 2}, kafka.Partition{Index: 3}
	got := positionsIn(map[kafka.Partition]kafka.Offset{
		source:  {At: 5, Metadata: stamped + `"offset":5,"topic":13,"newest":-9223372036854775808,"initial":3}`},
		shard:   {At: 6, Metadata: stamped + `"offset":6,"changelog":70,"drained":9}`},
		moved:   {At: 1, Metadata: stamped + `"offset":5}`},
		foreign: {At: 1, Metadata: "consumer-1"},
	})
	s := stamp{Version: 1, Plan: 11, State: 12, Shuffle: 1<<64 - 1, Shards: 8}
	want := map[kafka.Partition]position{
		source: {stamp: s, Offset: 5, Topic: 13, Newest: -1 << 63, Initial: 3},
		shard:  {stamp: s, Offset: 6, Changelog: 70, Drained: 9},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if keys := string(jobKey()) + string(positionKey(kafka.Partition{Topic: "a.b", Index: 10})); keys != "\xffjob\xffposition a.b 10" {
		t.Errorf("the ledger's keys are %q", keys)
	}
}

func TestANewerLedgerIsRefused(t *testing.T) {
	in := &instance{Service: &Service{manifest: new(plan.Manifest)}}
	err := in.checkStamp(stamp{Version: ledgerVersion + 1}, new(topics))
	if !final(err) || !strings.Contains(err.Error(), "newer Weir") {
		t.Errorf("got %v", err)
	}
}

func TestARejectAlwaysFitsItsTopic(t *testing.T) {
	const limit = 8 << 10
	huge := strings.Repeat("é", limit)
	for _, r := range []record.Reject{{Value: []byte(huge)}, {Key: []byte(huge)}, {Error: huge, Value: []byte(huge)}} {
		key, value, headers := RejectRecord(r, limit)
		size := len(key) + len(value)
		for _, h := range headers {
			size += len(h.Key) + len(h.Value)
		}
		if last := headers[len(headers)-1]; size > limit || last.Key != "weir-truncated" {
			t.Errorf("it takes %d bytes, and its last header is %s", size, last.Key)
		}
	}
}

func TestPositionsOfFormat2StillOpen(t *testing.T) {
	got := positionsIn(map[kafka.Partition]kafka.Offset{{}: {At: 5, Metadata: `{"weir":2,"offset":5,"epoch":4,"newest":90,"back":20,"ledger":7,` +
		`"partial":{"plan":11,"batches":2,"marks":"AQAAAA==","rejected":[{"node":"r","row":3}]}}`}})
	want := position{stamp: stamp{Version: 2}, Offset: 5, Epoch: 4, Newest: 90, Back: 20, Ledger: 7,
		Partial: &partial{11, 2, processors.Cursor{Marks: []byte{1, 0, 0, 0}, Rejected: []processors.Rejection{{Node: "r", Row: 3}}}}}
	if !reflect.DeepEqual(got[kafka.Partition{}], want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
