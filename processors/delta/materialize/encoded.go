package materialize

import (
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/processors/batch"
)

// writeEncoded writes the decoded row for a Go program, whose two fields are a record's key and value already.
func (w *writer) writeEncoded(out *record.Rows, existed, exists bool) {
	field := func(i int) []byte { return []byte(w.row.Columns[w.Stage.Fields[i].Slot].Strings[0]) }
	key, value := field(0), field(1)
	if exists {
		err := w.CheckSize(w.op.Output, key, value)
		if err == nil {
			out.Add(key, value)
			return
		}
		reject := batch.Reject(w.Stage.Node, record.Eval, err)
		reject.Key, reject.Value = key, value
		w.Reject(reject)
	}
	if existed && w.CheckSize(w.op.Output, key, nil) == nil {
		out.Add(key, nil)
	}
}
