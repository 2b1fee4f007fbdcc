package plan

import (
	"context"
	"math"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
)

// This file has the places where a Go program's own code stands in for a job file's.

// A Decoder is one worker's code to turn a source's records into columns, as a format.Decoder does.
type Decoder interface {
	Decode(in *record.Batch, columns []*vec.Vector) *format.Decoded
}

// An Encoder turns a row of an output's only field into a record, which is valid until its next call.
type Encoder func(column *vec.Vector, row int32) (key, value []byte, err error)

// A Sink is how a Go program writes an output. A stream's has NewEncoder or Keep, and a table's rows are encoded already.
type Sink struct {
	NewEncoder func() Encoder // called once for each worker
	Keep       func(column *vec.Vector, rows vec.Selection) (values record.Objects, bytes int)

	// Deliver takes the rows in place of a topic, from one goroutine at a time. An error ends the run.
	Deliver func(ctx context.Context, rows *record.Rows, reject func(record.Reject)) error
}

// HasTopic is false for an output that the program takes itself.
func (o *Output) HasTopic() bool { return o.Sink == nil || o.Sink.Deliver == nil }

// EndOfInput is the event time of what is made from a bounded input as a whole.
const EndOfInput = math.MaxInt64 - 1
