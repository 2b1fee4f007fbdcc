package engine

import (
	"time"

	"github.com/weir/weir/internal/record"
)

// An Observer is told what a Service does, from several goroutines. Counts are of committed work.
type Observer interface {
	Read(source string, records, skipped int64)
	Wrote(node string, rows int64)
	Rejected(node string, reason record.Reason, records int64)
	Committed(took time.Duration)
	Aborted()
	Rebalanced(sourcePartitions, shards int)
	Restored(records int64)
	// Progress covers this instance's partitions. The watermark is the slowest one's, and zero if there is none.
	Progress(source string, lag int64, watermark time.Time)
}

type unobserved struct{}

func (unobserved) Read(string, int64, int64)             {}
func (unobserved) Wrote(string, int64)                   {}
func (unobserved) Rejected(string, record.Reason, int64) {}
func (unobserved) Committed(time.Duration)               {}
func (unobserved) Aborted()                              {}
func (unobserved) Rebalanced(int, int)                   {}
func (unobserved) Restored(int64)                        {}
func (unobserved) Progress(string, int64, time.Time)     {}
