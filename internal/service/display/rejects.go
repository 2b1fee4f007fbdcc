package display

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/record"
)

const exampleWidth = 200

// A RejectSummary counts rejects by node and reason, and keeps the first of each kind.
type RejectSummary struct {
	Topics bool // rejects come from topics, and not from files
	kinds  []rejectKind
}

type rejectKind struct {
	node    string
	reason  record.Reason
	count   int64
	example string
}

// Add counts a reject.
func (s *RejectSummary) Add(r record.Reject) {
	i := slices.IndexFunc(s.kinds, func(k rejectKind) bool { return k.node == r.Node && k.reason == r.Reason })
	if i < 0 {
		i = len(s.kinds)
		s.kinds = append(s.kinds, rejectKind{node: r.Node, reason: r.Reason, example: s.example(r)})
	}
	s.kinds[i].count++
}

func (s *RejectSummary) example(r record.Reject) string {
	var place string
	switch {
	case r.Origin == "" || r.Offset < 0:
	case s.Topics:
		place = fmt.Sprintf("%s partition %d offset %d: ", r.Origin, r.Partition, r.Offset)
	default:
		place = fmt.Sprintf("%s:%d: ", r.Origin, r.Offset)
	}
	example := "  " + Escape(place) + clip(r.Error, 2*exampleWidth) + "\n"
	if len(r.Value) > 0 {
		example += "  " + clip(string(r.Value), exampleWidth) + "\n"
	}
	return example
}

// Take returns the summary, which is empty without rejects, and starts a new one.
func (s *RejectSummary) Take() string {
	var text strings.Builder
	for _, k := range s.kinds {
		lead := ", the first:"
		if k.count == 1 {
			lead = ":"
		}
		fmt.Fprintf(&text, "%s rejected %s (%s)%s\n%s",
			Escape(k.node), Count(k.count, "record"), Escape(string(k.reason)), lead, k.example)
	}
	s.kinds = nil
	return text.String()
}

// A RejectWriter writes the rejects of files as JSON lines.
type RejectWriter struct {
	w       *bufio.Writer
	encoder *json.Encoder
}

// NewRejectWriter returns a writer that buffers until Flush.
func NewRejectWriter(w io.Writer) *RejectWriter {
	buffered := bufio.NewWriterSize(w, bufferBytes)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	return &RejectWriter{buffered, encoder}
}

type rejectLine struct {
	Reason record.Reason `json:"reason"`
	Error  string        `json:"error"`
	Node   string        `json:"node"`
	File   *string       `json:"file"`
	Line   *int64        `json:"line"`
	Record string        `json:"record"`
	Bytes  []byte        `json:"record_base64,omitempty"` // where JSON's text cannot hold them
}

// Write writes one line.
func (w *RejectWriter) Write(r record.Reject) error {
	line := rejectLine{Reason: r.Reason, Error: r.Error, Node: r.Node, Record: string(r.Value)}
	if r.Origin != "" {
		line.File, line.Line = &r.Origin, &r.Offset
	}
	if !utf8.Valid(r.Value) {
		line.Bytes = r.Value
	}
	return w.encoder.Encode(line)
}

// Flush writes what is buffered.
func (w *RejectWriter) Flush() error { return w.w.Flush() }
