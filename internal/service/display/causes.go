package display

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/record"
)

const (
	causeExamples = 3
	// maxCauses of one node and reason are told apart, and the others share one entry.
	maxCauses = 10
	// maxKinds of node and reason are listed. Only a topic that another program writes to has more.
	maxKinds = 1000
)

// Causes sums up the rejects of a topic.
type Causes struct {
	byKind map[causeKind][]*Cause
}

type causeKind struct {
	node   string
	reason record.Reason
}

// A Cause is the rejects of one node whose errors differ only in their values.
type Cause struct {
	Node       string        `json:"node"`
	Reason     record.Reason `json:"reason"`
	Cause      string        `json:"cause"`
	Count      int64         `json:"count"`
	Replayable int64         `json:"replayable"`
	First      time.Time     `json:"first"`
	Last       time.Time     `json:"last"`
	Examples   []Example     `json:"examples"`
}

// An Example is one reject. Its texts are clipped, and show bytes that are not printable as escapes.
type Example struct {
	Error     string `json:"error"`
	Record    string `json:"record"`
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// values matches what differs between the errors of one cause: quoted texts, numbers, times, and a row's place in its message.
var values = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?…?|[-+]?\b\d[\w:.+-]*|\s\(row \d+ of the message\)`)

// Add counts a reject.
func (c *Causes) Add(r record.Reject, written time.Time, replayable bool) {
	kind, written := causeKind{r.Node, r.Reason}, written.UTC()
	if c.byKind == nil {
		c.byKind = map[causeKind][]*Cause{}
	}
	if c.byKind[kind] == nil && len(c.byKind) >= maxKinds {
		kind = causeKind{"others", "various"}
	}
	known, text := c.byKind[kind], values.ReplaceAllStringFunc(r.Error, func(value string) string {
		if strings.HasSuffix(value, " of the message)") {
			return ""
		}
		return "…"
	})
	place := func() int { return slices.IndexFunc(known, func(c *Cause) bool { return c.Cause == text }) }
	if place() < 0 && len(known) >= maxCauses {
		text = "other causes"
	}
	if place() < 0 {
		known = append(known, &Cause{Node: kind.node, Reason: kind.reason, Cause: text, First: written, Last: written})
		c.byKind[kind] = known
	}
	cause := known[place()]
	if cause.Count++; replayable {
		cause.Replayable++
	}
	if written.Before(cause.First) {
		cause.First = written
	} else if written.After(cause.Last) {
		cause.Last = written
	}
	if len(cause.Examples) < causeExamples {
		cause.Examples = append(cause.Examples, Example{clip(r.Error, 2*exampleWidth), clip(string(r.Value), exampleWidth), r.Origin, r.Partition, r.Offset})
	}
}

// List returns the causes by node, and each node's with the most frequent first.
func (c *Causes) List() (all []*Cause) {
	for _, causes := range c.byKind {
		all = append(all, causes...)
	}
	slices.SortFunc(all, func(a, b *Cause) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Cause, b.Cause))
	})
	return all
}

// WriteJSON writes a line for each cause.
func (c *Causes) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, cause := range c.List() {
		if err := encoder.Encode(cause); err != nil {
			return err
		}
	}
	return nil
}

// String is a paragraph for each cause.
func (c *Causes) String() string {
	var text strings.Builder
	for _, cause := range c.List() {
		when := "at " + cause.First.Format(time.RFC3339)
		if last := cause.Last.Format(time.RFC3339); !strings.HasSuffix(when, last) {
			when = "from " + cause.First.Format(time.RFC3339) + " to " + last
		}
		fmt.Fprintf(&text, "%s rejected %s (%s) %s\n", Escape(cause.Node), Count(cause.Count, "record"), Escape(string(cause.Reason)), when)
		for _, e := range cause.Examples {
			place := ""
			if e.Topic != "" && e.Offset >= 0 {
				place = fmt.Sprintf("%s partition %d offset %d: ", Escape(e.Topic), e.Partition, e.Offset)
			}
			if fmt.Fprintf(&text, "  %s%s\n", place, e.Error); e.Record != "" {
				fmt.Fprintf(&text, "    %s\n", e.Record)
			}
		}
		text.WriteByte('\n')
	}
	return text.String()
}
