package shuffle

import (
	"encoding/binary"

	"github.com/weir/weir/internal/wire"
)

// A Layout lists the sender's reports, and says how to read all that follows it. Two versions of
// a job never work at once, so a change of layout marks the exact place where the job changed.
type Layout []ReportLayout

// A ReportLayout has the fingerprints of a report, and of its aggregates in the order of their states.
type ReportLayout struct {
	ID         uint64   `json:"id"`
	Aggregates []uint64 `json:"aggregates"`
}

// Layout writes the sender's layout.
func (w *Writer) Layout(layout Layout) {
	var body []byte
	for _, report := range layout {
		body = binary.AppendUvarint(binary.BigEndian.AppendUint64(body, report.ID), uint64(len(report.Aggregates)))
		for _, id := range report.Aggregates {
			body = binary.BigEndian.AppendUint64(body, id)
		}
	}
	w.section(KindLayout, body)
}

// ReadLayout reads a KindLayout section.
func ReadLayout(body []byte) (Layout, error) {
	return readAll(body, func(r *wire.Reader) ReportLayout {
		report := ReportLayout{ID: r.Uint64()}
		for n := r.Uvarint(); n > 0 && r.Err() == nil; n-- {
			report.Aggregates = append(report.Aggregates, r.Uint64())
		}
		return report
	})
}
