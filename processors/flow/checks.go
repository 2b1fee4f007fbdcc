package flow

import (
	"fmt"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/processors/batch"
)

// Checks finds the rows that one node has to reject. Nodes share values, but each rejects for itself,
// and under its own names for them.
type Checks struct {
	Failures vec.Failures
	// Missed says what goes without a failed row, unless that is all of the node and of its readers.
	Missed func(row int32) record.Missed

	flow     *Flow
	node     string
	fallible []namedValue
	rows     vec.Selection
}

type namedValue struct {
	*Value
	name string
}

// NewChecks starts a node's checks.
func (f *Flow) NewChecks(node string) *Checks { return &Checks{flow: f, node: node} }

// Need returns a value whose failures reject the row.
func (c *Checks) Need(at *Selection, e *expr.Expr, name string) *Value {
	v := c.flow.Value(at, e)
	if e.Fallible() {
		c.fallible = append(c.fallible, namedValue{v, name})
	}
	return v
}

// FindFailed adds the rows at which a needed value has failed.
func (c *Checks) FindFailed() {
	for _, v := range c.fallible {
		for _, f := range v.Failures {
			c.Failures.Add(f.Row, fmt.Errorf("%s: %w", v.name, f.Err))
		}
	}
}

// FindLate adds the rows that are older than their partition's watermark, or than lateBefore.
func (c *Checks) FindLate(rows vec.Selection, lateBefore int64) {
	f := c.flow
	safe := max(lateBefore, f.From.HighestWatermark())
	for _, row := range rows {
		t := f.Times[row]
		if t >= safe {
			continue
		}
		var why string
		if watermark := f.From.WatermarkAt(row); t < watermark {
			why = "it is older than the partition's watermark, " + f.TimeText(watermark)
		} else if t < lateBefore {
			why = "during a drain or while the partition was idle, results were written for all before " + f.TimeText(lateBefore)
		} else {
			continue
		}
		c.Failures.Add(row, batch.Refuse(record.Late, "%s: %s is late: %s", f.From.TimeName(), f.TimeText(t), why))
	}
}

// Passed returns the rows that have not failed so far. The result is valid until the next call.
func (c *Checks) Passed(rows vec.Selection) vec.Selection {
	if len(c.Failures) == 0 {
		return rows
	}
	c.Failures.Settle()
	c.rows = rows.Without(c.Failures, c.rows)
	return c.rows
}

// Reject rejects each failed row once, and forgets it.
func (c *Checks) Reject() {
	c.Failures.Settle()
	for _, f := range c.Failures {
		r := batch.Reject(c.node, record.Eval, f.Err)
		if c.Missed != nil {
			r.Replay.Missed = c.Missed(f.Row)
		}
		c.flow.From.Reject(f.Row, r)
	}
	c.Failures = c.Failures[:0]
}
