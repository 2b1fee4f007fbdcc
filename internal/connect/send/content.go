package send

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/jsontext"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A Content evaluates a target's body or text for one row at a time. It may be used concurrently.
type Content struct {
	link *Link

	mu        sync.Mutex
	evaluator *expr.Evaluator
	decoder   *format.Decoder
	batch     vec.Batch
}

// NewContent returns nil if the target has no expression.
func (l *Link) NewContent() (*Content, error) {
	e := l.Target.Content
	if e == nil {
		return nil, nil
	}
	c := &Content{link: l, evaluator: e.Evaluator(), batch: vec.Batch{Rows: 1}}
	config := format.Config{Kind: format.JSON, TimeField: -1, Untimed: true, Zone: l.Job.Zone}
	for _, f := range l.ContentFields() {
		used := f.Type != vec.Null && slices.Contains(e.Slots(), f.Slot)
		config.Fields = append(config.Fields, format.Field{Name: f.Name, Type: f.Type, Path: []format.PathStep{{Key: f.Name}}, Used: used})
		column := new(vec.Vector)
		column.Reset(f.Type, 1)
		column.SetNull(0)
		c.batch.Columns = append(c.batch.Columns, column)
	}
	spec, problems := format.Compile(config)
	if problems != nil {
		return nil, errors.New(problems[0].Message)
	}
	c.decoder = spec.Decoder()
	return c, nil
}

// Text returns the value as people read it, and is not ok for a null.
func (c *Content) Text(row *Row) (text []byte, ok bool, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	failures := c.decoder.Decode(&record.Batch{Values: [][]byte{c.whole(row)}}, c.batch.Columns).Failures
	var v *vec.Vector
	if len(failures) == 0 {
		v = c.evaluator.Eval(&c.batch, vec.Selection{0}, &failures)
	}
	switch {
	case len(failures) > 0:
		return nil, false, fmt.Errorf("the expression failed: %w", failures[0].Err)
	case v.Type == vec.Null || v.IsNull(0):
		return nil, false, nil
	}
	return format.AppendText(nil, v, 0, c.link.Job.Zone), true, nil
}

// whole is a row's JSON with all that an expression can read.
func (c *Content) whole(row *Row) []byte {
	object := []byte{'{'}
	for i, cell := range c.link.Cells(row) {
		if cell.Raw != "" {
			object = append(append(append(jsontext.AppendString(object, c.link.Columns[i].Name), ':'), cell.Raw...), ',')
		}
	}
	if _, taken := c.link.columns[plan.DeletedField]; taken {
		return append(bytes.TrimSuffix(object, []byte(",")), '}')
	}
	return fmt.Appendf(object, "%q:%t}", plan.DeletedField, row.Value == nil)
}
