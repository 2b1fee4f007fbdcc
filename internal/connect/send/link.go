package send

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
)

// A Row is a record of the node's topic. It owns its bytes.
type Row struct {
	Partition       int32
	Offset          int64
	Written         time.Time
	Key, Value      []byte // Value is a JSON object, or nil for a row that is gone
	Final, Backfill bool

	refused bool // a second try must not reject it again
}

// A Link is all that a target knows of its node, its settings and its topic.
type Link struct {
	*sender
	*plan.Sending
	Term *relay.Term // it has a cursor for every partition

	// KeepsAlerts is set by a target that must hear of an alert's end even in a backfill.
	KeepsAlerts bool

	columns map[string]int
	mu      sync.Mutex
	refused []record.Reject
}

func newLink(s *sender, t *relay.Term) *Link {
	l := &Link{sender: s, Sending: s.Output.Sending, Term: t, columns: map[string]int{}}
	for i, column := range l.Columns {
		l.columns[column.Name] = i
	}
	return l
}

// JobName is the job's name as its metrics have it.
func (l *Link) JobName() string { return l.options.Prefix + l.Job.Name }

// Previews reports whether the target may only show what it would send.
func (l *Link) Previews() bool { return l.options.Preview != nil }

// Preview shows what the target would send.
func (l *Link) Preview(text string) {
	l.options.Preview(fmt.Sprintf("%s would send to %s: %s", l.Output.Node, l.Target.Name, oneLine(l.secrets.Replace(text))))
}

// Sent counts rows that the target has taken.
func (l *Link) Sent(rows int) { l.rows.Add(float64(rows)) }

// ID tells a row from all others, in any topic.
func (l *Link) ID(row *Row) string {
	return fmt.Sprintf("%x-%d-%d", l.Term.Topic.ID, row.Partition, row.Offset)
}

// Cells returns a value for each of the Columns, which borrows the row's bytes.
// A row that is gone has only its key, and one from an earlier version of the job has nulls for what it lacks.
func (l *Link) Cells(row *Row) []gjson.Result {
	return l.CellsInto(make([]gjson.Result, len(l.Columns)), row)
}

// CellsInto is Cells for a caller that reuses their memory.
func (l *Link) CellsInto(cells []gjson.Result, row *Row) []gjson.Result {
	clear(cells)
	fill := func(object []byte) {
		next := 0 // members mostly come in the columns' order
		gjson.Parse(vec.AsString(object)).ForEach(func(name, value gjson.Result) bool {
			i, known := next, next < len(l.Columns) && l.Columns[next].Name == name.Str
			if !known {
				i, known = l.columns[name.Str]
			}
			if known {
				cells[i], next = value, i+1
			}
			return true
		})
	}
	if row.Value == nil || len(l.Columns) > len(l.Output.Fields) {
		fill(row.Key)
	}
	fill(row.Value)
	return cells
}

// KeyOf returns a text that is the same for two rows if their keys are.
func (l *Link) KeyOf(cells []gjson.Result) string {
	var key strings.Builder
	for _, i := range l.Key {
		if cells[i].Type != gjson.Null {
			key.WriteString(cells[i].Raw)
		}
		key.WriteByte(',')
	}
	return key.String()
}

// HasOtherKey reports whether a row's key is made of other columns, as in an earlier version of the job.
func (l *Link) HasOtherKey(row *Row) (other bool) {
	if !l.Keyed || l.CustomKey {
		return false
	}
	members := 0
	gjson.Parse(vec.AsString(row.Key)).ForEach(func(name, _ gjson.Result) bool {
		i, known := l.columns[name.Str]
		members, other = members+1, !known || !slices.Contains(l.Key, i)
		return !other
	})
	return other || members != len(l.Key)
}

// Firing reports whether the cells are those of an alert that fires.
func (l *Link) Firing(cells []gjson.Result) bool {
	return l.State >= 0 && cells[l.State].Str == "firing"
}

// Refuse makes a reject of a row that the target can never take. It may be called concurrently.
func (l *Link) Refuse(row *Row, cause error) {
	// Some targets read old rows again, and Prometheus does so on every instance.
	if row.refused || row.Offset < l.Term.Cursors[row.Partition].Done || l.Term.Sharing == relay.EveryInstance {
		return
	}
	row.refused = true
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refused = append(l.refused, record.Reject{
		Reason: record.Send, Error: l.Target.Name + ": " + l.secrets.Replace(cause.Error()), Node: l.Output.Node, Records: 1,
		Origin: l.Term.Topic.Name, Partition: row.Partition, Offset: row.Offset, Key: row.Key, Value: row.Value,
	})
}

// maxRejectBytes leaves room for framing in the producer's largest batch.
const maxRejectBytes, rejectFraming = 1_000_000, 512

// WriteRejects returns once the refused rows are in the rejects topic. A target that stores its position calls it before.
func (l *Link) WriteRejects(ctx context.Context) error {
	if len(l.refused) == 0 {
		return nil
	}
	topic, err := l.Term.Cluster.AwaitTopic(ctx, l.JobName()+plan.RejectsSuffix)
	if err != nil {
		return err
	}
	records := make([]*kgo.Record, len(l.refused))
	for i, reject := range l.refused {
		r := &kgo.Record{Topic: topic.Name}
		r.Key, r.Value, r.Headers = l.options.RejectRecord(reject, min(topic.MaxMessageBytes, maxRejectBytes)-rejectFraming)
		records[i] = r
	}
	if err := l.Term.Produce(ctx, records...); err != nil {
		return fmt.Errorf("writing to %s: %w", topic.Name, err)
	}
	l.options.Rejected(l.Output.Node, record.Send, int64(len(records)))
	l.refused = nil
	return nil
}

// A Refusal is an error that lies in the rows, so that sending them again cannot mend it.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Isolate delivers items together. After a Refusal it tries each half in turn, until it has found those at fault.
func Isolate[T any](items []T, deliver func([]T) error, refuse func(T, error)) error {
	if len(items) == 0 {
		return nil
	}
	err := deliver(items)
	switch _, refused := errors.AsType[Refusal](err); {
	case !refused:
		return err
	case len(items) == 1:
		refuse(items[0], err)
		return nil
	}
	if err := Isolate(items[:len(items)/2], deliver, refuse); err != nil {
		return err
	}
	return Isolate(items[len(items)/2:], deliver, refuse)
}
