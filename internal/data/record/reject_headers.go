package record

import (
	"encoding/binary"
	"encoding/json"
	"strconv"
)

// The headers that follow a rejected record's own, in this order. The last two may be missing, and others may come before them.
const (
	ReasonHeader    = "weir-reason"
	ErrorHeader     = "weir-error"
	NodeHeader      = "weir-node"
	TopicHeader     = "weir-topic"
	PartitionHeader = "weir-partition"
	OffsetHeader    = "weir-offset"
	ReplayHeader    = "weir-replay"
	TruncatedHeader = "weir-truncated"
)

// A Replay is what it takes to have a node take a rejected record again. It is stored as JSON, in ReplayHeader.
type Replay struct {
	// Run tells the job's reading of the partition from those before a reset, whose records it has read again anyway.
	// It is 0 for a reject that cannot be replayed.
	Run       uint64 `json:"run"`
	Edition   int    `json:"edition,omitempty"`  // of the job that rejected it
	Backfill  bool   `json:"backfill,omitempty"` // a backfill rejected it
	Timestamp int64  `json:"timestamp"`          // the record's own
	Missed    Missed `json:"missed,omitempty"`
}

// Missed says what has gone without a rejected record.
type Missed string

// What a record can have missed.
const (
	MissedAll    Missed = ""       // the node, and what reads it
	MissedOutput Missed = "output" // only the node's topic
	MissedSome   Missed = "some"   // a part of the node, so that a replay would count it twice in the rest
)

// ReadReject returns the reject in a record of a rejects topic. It borrows the key and the value.
func ReadReject(key, value []byte, headers Headers) Reject {
	own, all := 0, 0 // the record's own headers come first, and may be those of another job's reject
	for name := range headers.All() {
		if string(name) == ReasonHeader {
			own = all
		}
		all++
	}
	r := Reject{Records: 1, Partition: -1, Offset: -1, Key: key, Value: value, Headers: binary.AppendVarint(nil, int64(own))}
	truncated := false
	for name, text := range headers.All() {
		if own--; own >= 0 {
			r.Headers = AppendBytes(AppendBytes(r.Headers, name), text)
			continue
		}
		switch value := string(text); string(name) {
		case ReasonHeader:
			r.Reason = Reason(value)
		case ErrorHeader:
			r.Error = value
		case NodeHeader:
			r.Node = value
		case TopicHeader:
			r.Origin = value
		case PartitionHeader:
			if partition, err := strconv.ParseInt(value, 10, 32); err == nil {
				r.Partition = int32(partition)
			}
		case OffsetHeader:
			if offset, err := strconv.ParseInt(value, 10, 64); err == nil {
				r.Offset = offset
			}
		case ReplayHeader:
			truncated = truncated || json.Unmarshal(text, &r.Replay) != nil
		case TruncatedHeader:
			truncated = true
		}
	}
	if truncated || r.Partition < 0 || r.Offset < 0 || r.Replay.Missed != MissedAll && r.Replay.Missed != MissedOutput {
		r.Replay = Replay{}
	}
	return r
}
