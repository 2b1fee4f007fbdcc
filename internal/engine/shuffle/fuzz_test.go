package shuffle

import (
	"reflect"
	"testing"

	"github.com/weir/weir/internal/data/wire"
)

// said is all that some messages say.
type said struct {
	layout   Layout
	spans    []Span
	partials []Partial
	latest   []Latest
	progress []Summary
}

func (s *said) read(message []byte) error {
	return Sections(message, func(kind Kind, body []byte) (err error) {
		switch kind {
		case KindLayout:
			s.layout, err = ReadLayout(body)
		case KindSpans:
			s.spans, err = ReadSpans(body)
		case KindLatest:
			s.latest, err = ReadLatest(body)
		case KindProgress, KindSummary:
			s.progress, err = ReadProgress(kind, body)
		case KindPartials:
			r := wire.NewReader(body)
			for r.Uvarint(); r.More(); {
				s.partials = append(s.partials, ReadPartial(&r))
			}
			err = r.Err()
		}
		return err
	})
}

func (s *said) write() [][]byte {
	w := NewWriter(s.spans)
	w.Layout(s.layout)
	var partials []byte
	for _, p := range s.partials {
		partials = p.Append(partials)
	}
	w.Partials(partials, 0)
	w.Latest(s.latest)
	w.Progress(s.progress)
	return w.Messages()
}

// Any bytes are refused, or say what they say again once they are written anew.
func FuzzMessages(f *testing.F) {
	seed := said{
		layout:   Layout{{ID: 1, Aggregates: []uint64{2}, Schemas: []Schema{{3, []Field{{4, 1}}}}}},
		spans:    []Span{{5, 6, 7, 8, "topic"}},
		partials: []Partial{{[]byte("key"), 9, []byte("states")}},
		latest:   []Latest{{0, Never}},
		progress: Summarize(Progress{Source: 1, Partitions: 2, Newest: 10, Watermark: Never, Silence: 3, Drain: 1}),
	}
	f.Add(seed.write()[0])
	f.Fuzz(func(t *testing.T, message []byte) {
		var first, second said
		if first.read(message) != nil {
			return
		}
		if first.partials == nil {
			first.spans = nil // they are sent only with partials
		}
		for _, again := range first.write() {
			if err := second.read(again); err != nil {
				t.Fatal(err)
			}
		}
		if !reflect.DeepEqual(first, second) {
			t.Fatalf("read %+v, then %+v", first, second)
		}
	})
}
