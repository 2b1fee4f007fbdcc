package display

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/record"
)

func TestRejectsWhoseErrorsDifferInTheirValuesHaveOneCause(t *testing.T) {
	var c Causes
	add := func(second int64, err, value string) {
		c.Add(record.Reject{Node: "sales", Reason: record.Decode, Error: err, Origin: "sales", Offset: second, Value: []byte(value)}, time.Unix(second, 0), second > 1)
	}
	add(2, `n: "two" is not an int`, "a")
	add(9, "it is not JSON", "\x1b[2J")
	add(1, `n: "th\"ree" is not an int (row 2 of the message)`, "b")
	causes := c.List()
	if len(causes) != 2 || causes[0].Cause != "n: … is not an int" || causes[0].Count != 2 || causes[0].Replayable != 1 {
		t.Fatalf("got %+v", causes[0])
	}
	text := c.String()
	if want := "sales rejected 2 records (decode) from 1970-01-01T00:00:01Z to 1970-01-01T00:00:02Z\n  sales partition 0 offset 2: "; !strings.HasPrefix(text, want) || strings.Contains(text, "\x1b") {
		t.Errorf("got %q", text)
	}
}

func TestCausesAreBounded(t *testing.T) {
	var c Causes
	for i := range 3 * maxKinds {
		c.Add(record.Reject{Node: "n", Error: strings.Repeat("x", i)}, time.Time{}, false)
		c.Add(record.Reject{Node: fmt.Sprint("n", i)}, time.Time{}, false)
	}
	var total int64
	for _, cause := range c.List() {
		total += cause.Count
	}
	if n := len(c.List()); n > maxKinds+2*maxCauses || total != 6*maxKinds {
		t.Errorf("%d causes have %d rejects", n, total)
	}
}
