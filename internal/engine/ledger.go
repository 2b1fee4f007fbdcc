package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/state"
)

// The ledger is the job's own records in the changelog's first partition: one about the job, and a
// position for each source partition. It is needed because Kafka forgets an empty group's offsets.
//
// Reading it means reading that whole partition. So each commit puts the same positions, in the
// same transaction, into the metadata of the group's offsets, and the ledger is read whole only where
// they are missing or stale, or the job has changed. All of this is a stored format, in JSON.
const (
	ledgerPartition = 0
	ledgerVersion   = 2 // of all that a job stores in Kafka; every earlier one is read too
)

// A stamp says which job a record or an offset belongs to.
type stamp struct {
	Version int    `json:"weir"`
	Plan    uint64 `json:"plan"`
	State   uint64 `json:"state"` // the topics' incarnations
	Shuffle uint64 `json:"shuffle"`
	Shards  int    `json:"shards"`

	Edition int   `json:"edition,omitempty"`
	Record  int64 `json:"record,omitempty"` // the offset after that edition's record in the ledger, unless it is 0
}

type jobRecord struct {
	stamp
	Manifest *plan.Manifest   `json:"manifest"`
	Graph    *edition.Edition `json:"graph,omitempty"` // the first release has none
}

// A position is how far a source partition or a shard has been read.
type position struct {
	stamp
	Offset   int64       `json:"offset"`
	UsedTick int64       `json:"used,omitempty"`  // the greatest that it has used, or as a shard has heard of
	Epoch    fetch.Epoch `json:"epoch,omitempty"` // of the batch that led there, to notice a truncated log

	// Of a source partition:
	Topic       uint64                 `json:"topic,omitempty"`        // its incarnation
	Newest      int64                  `json:"newest,omitempty"`       // the greatest event time read
	Back        int64                  `json:"back,omitempty"`         // how far the last record's event time is before that
	Initial     int32                  `json:"initial,omitempty"`      // the partitions that the topic had at the first run
	FirstTopics uint64                 `json:"first_topics,omitempty"` // the incarnation of those that the source's globs matched then
	Parked      string                 `json:"parked,omitempty"`       // the instance that stopped here and kept its place in the group
	Ledger      int64                  `json:"ledger,omitempty"`       // in the group's copy: the offset after that commit's records in the ledger
	Partial     *partial               `json:"partial,omitempty"`      // of the record at Offset
	First       int64                  `json:"first,omitempty"`        // the offset at which the job began to read it, or unknownOffset
	Cursors     map[int]edition.Cursor `json:"cursors,omitempty"`      // of the backfills that have yet to catch up
	Tick        int64                  `json:"tick,omitempty"`         // the least that it may still use
	Replayed    replayed               `json:"replayed,omitzero"`
	Activity

	// Of a shard:
	Changelog int64  `json:"changelog,omitempty"` // the offset after its last change
	Drained   uint64 `json:"drained,omitempty"`
	Finished  []int  `json:"finished,omitempty"`  // the backfills that it is through with
	Busy      bool   `json:"busy,omitempty"`      // it has rows left to write
	Watermark int64  `json:"watermark,omitempty"` // the least of any source
	Swept     bool   `json:"swept,omitempty"`     // of the first: the edition's sweeps are done
}

const unknownOffset = -1

// firstOffset returns First. The first release did not record it, which matters only if the source skipped records.
func (p position) firstOffset(source *plan.Source) int64 {
	if p.Version < 2 && source.StartLatest {
		return unknownOffset
	}
	return p.First
}

func (in *instance) stamp(t *topics) stamp {
	return stamp{ledgerVersion, in.manifest.Plan, incarnation(t.state), incarnation(t.shuffle), t.shards(), in.edition.Number, in.editionEnd}
}

func jobKey() []byte { return append([]byte{state.LedgerPrefix}, "job"...) }

func positionKey(p kafka.Partition) []byte {
	return fmt.Appendf([]byte{state.LedgerPrefix}, "position %s %d", p.Topic, p.Index)
}

func (p position) offset() (kafka.Offset, error) {
	text, err := json.Marshal(p)
	return kafka.Offset{At: p.Offset, Metadata: string(text)}, err
}

// positionsIn leaves out offsets that Weir did not commit, as those set by a tool.
func positionsIn(offsets map[kafka.Partition]kafka.Offset) map[kafka.Partition]position {
	positions := map[kafka.Partition]position{}
	for partition, offset := range offsets {
		var p position
		if json.Unmarshal([]byte(offset.Metadata), &p) == nil && p.Version != 0 && p.Offset == offset.At {
			positions[partition] = p
		}
	}
	return positions
}

type ledger struct {
	job       *jobRecord // nil before the first commit
	positions map[kafka.Partition]position
}

func (l ledger) edition() int {
	if l.job == nil {
		return 0
	}
	return l.job.Edition
}

func (l ledger) shards() int {
	if l.job == nil {
		return 0
	}
	return l.job.Shards
}

// readLedger waits for the transactions that are open in the ledger if settled is true, and else stops before them.
func (in *instance) readLedger(ctx context.Context, settled bool) (ledger, error) {
	latest, jobEnd, err := in.readLedgerRecords(ctx, settled)
	if err != nil {
		return ledger{}, err
	}
	l := ledger{positions: map[kafka.Partition]position{}}
	for key, value := range latest {
		var partition kafka.Partition
		if key == string(jobKey()) {
			err = json.Unmarshal(value, &l.job)
		} else if _, err = fmt.Sscanf(key[1:], "position %s %d", &partition.Topic, &partition.Index); err == nil {
			var p position
			err = json.Unmarshal(value, &p)
			l.positions[partition] = p
		}
		if err != nil {
			return ledger{}, failure("%s has a record, %q, that this Weir cannot read (%w): a newer Weir or another program wrote it", in.names.state, key[1:], err)
		}
	}
	if l.edition() > 0 {
		l.job.Record = jobEnd
	}
	return l, nil
}

// readLedgerRecords returns each key's last value, and the offset after the job's record.
func (in *instance) readLedgerRecords(ctx context.Context, settled bool) (_ map[string][]byte, jobEnd int64, _ error) {
	partition := kafka.Partition{Topic: in.names.state, Index: ledgerPartition}
	all, err := in.cluster.Bounds(ctx, in.names.state)
	bounds := all[partition]
	if err == nil && !settled {
		bounds.End, err = in.cluster.Stable(ctx, partition)
	}
	if err != nil {
		return nil, 0, err
	}
	latest := map[string][]byte{}
	err = fetch.Replay(ctx, in.cluster, partition, bounds.Start, bounds.End, func(b *record.Batch) error {
		for i, key := range b.Keys {
			if isLedgerKey(key) {
				latest[string(key)] = bytes.Clone(b.Values[i])
				if bytes.Equal(key, jobKey()) {
					jobEnd = b.Offsets[i] + 1
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, 0, fmt.Errorf("reading %s: %w", in.names.state, err)
	}
	maps.DeleteFunc(latest, func(_ string, value []byte) bool { return value == nil })
	return latest, jobEnd, nil
}
