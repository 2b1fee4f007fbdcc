package watch

import (
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/service/display"
)

const (
	rejectDepth = 1024 // offsets
	maxCauses   = 20
	maxExamples = 3
)

// Rejects are the last records of the rejects topic.
type Rejects struct {
	Total  int     `json:"total"`
	Causes []Cause `json:"causes"` // the latest first
	Reach
}

// A Cause is one node's rejects for one reason. Late records are one cause, since each is rejected by many nodes.
type Cause struct {
	Nodes    []string `json:"nodes"`
	Reason   string   `json:"reason"`
	Count    int      `json:"count"`
	Examples []Reject `json:"examples"` // the latest first
}

// A Reject is one record. Its texts are clipped, and show bytes that are not printable as escapes.
type Reject struct {
	Time      int64  `json:"time"`
	Error     string `json:"error"`
	Record    string `json:"record"`
	Topic     string `json:"topic"`
	Partition string `json:"partition"`
	Offset    string `json:"offset"`
}

func rejectsIn(t tail) Rejects {
	out := Rejects{Total: len(t.entries), Causes: []Cause{}, Reach: t.Reach}
	for _, e := range newestFirst(t.entries) {
		header := func(name string) string { return printable([]byte(e.header(name))) }
		node, reason := header("weir-node"), header("weir-reason")
		i := slices.IndexFunc(out.Causes, func(c Cause) bool { return c.Reason == reason && (c.Nodes[0] == node || reason == string(record.Late)) })
		if i < 0 && len(out.Causes) == maxCauses {
			continue
		} else if i < 0 {
			i, out.Causes = len(out.Causes), append(out.Causes, Cause{Reason: reason})
		}
		cause := &out.Causes[i]
		if !slices.Contains(cause.Nodes, node) {
			cause.Nodes = append(cause.Nodes, node)
		}
		if cause.Count++; len(cause.Examples) == maxExamples {
			continue
		}
		example := Reject{
			Time: e.time, Error: header("weir-error"), Record: printable(e.value),
			Topic: header("weir-topic"), Partition: header("weir-partition"), Offset: header("weir-offset"),
		}
		if !slices.ContainsFunc(cause.Examples, func(r Reject) bool { return r.Record == example.Record && r.Offset == example.Offset }) {
			cause.Examples = append(cause.Examples, example)
		}
	}
	return out
}

func printable(text []byte) string {
	return clip(display.Escape(string(text[:min(len(text), 2*maxCellBytes)])))
}
