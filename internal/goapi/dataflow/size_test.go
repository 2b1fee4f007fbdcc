package dataflow

import (
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestSizeOf(t *testing.T) {
	type ring struct {
		Next *ring
		Text string
	}
	type guarded struct {
		sync.Mutex
		Texts map[int]string
	}
	text := strings.Repeat("x", 10_000)
	cycle, loop := &ring{Text: text}, []any{nil, text}
	cycle.Next, loop[0] = cycle, loop
	for name, c := range map[string]struct{ got, want int }{
		"strings":                   {sizeOf([]string{text, text}), 20_000},
		"arrays":                    {sizeOf(make([][10_000]byte, 3)), 30_000},
		"unexported bytes":          {sizeOf([]struct{ b []byte }{{[]byte(text)}}), 10_000},
		"a long slice":              {sizeOf([][]string{slices.Repeat([]string{text}, 1000)}), 10_016_000},
		"a map in an interface":     {sizeOf([]any{map[string]any{"a": text}, nil}), 10_000},
		"a shared cycle":            {sizeOf([]*ring{cycle, cycle, nil}), 10_000},
		"a slice within itself":     {sizeOf([][]any{loop}), 10_000},
		"what a lock guards":        {sizeOf([]*guarded{{Texts: map[int]string{1: text}}}), 0},
		"another package's insides": {sizeOf([]struct{ m map[int]string }{{map[int]string{1: text}}}), 0},
	} {
		if c.got < c.want || c.got > c.want+200 {
			t.Errorf("%s: got %d bytes, want about %d", name, c.got, c.want)
		}
	}
}
