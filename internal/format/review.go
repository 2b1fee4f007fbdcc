package format

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
)

const reviewedRecords = 20_000

// A Review reads a source's first records once more, for values that are valid and yet probably not what was meant.
type Review struct {
	spec    *Spec
	fields  []reviewedField
	records int
}

type reviewedField struct {
	spellings
	totalWord string // a cell that marks a row of totals
	grouped   string // a number whose point may separate thousands
	hasPoint  bool   // in a number where it cannot
}

// NewReview returns a Review that has read nothing.
func (s *Spec) NewReview() *Review {
	return &Review{spec: s, fields: make([]reviewedField, len(s.fields))}
}

// WantsMore is false once enough is read, and for binary formats, which people do not type.
func (r *Review) WantsMore() bool {
	return r.records < reviewedRecords && r.spec.Kind.isIn("json "+textKinds)
}

// Read takes the source's next file. What is wrong with that, the job's own reading reports.
func (r *Review) Read(content io.Reader) {
	file, err := r.spec.OpenFile(content)
	if err != nil {
		return
	}
	// Where cells are separated by semicolons, fractions usually follow a comma.
	doubtsPoints := file.spec.dialect.separator == ";" && file.spec.DecimalMark == "" && file.spec.Thousands == ""
	asText := file.spec
	asText.fields, asText.TimeField = slices.Clone(asText.fields), -1
	columns := make([]*vec.Vector, len(asText.fields))
	for i := range asText.fields {
		f := &asText.fields[i]
		f.Used = f.Used && f.inValue() && (f.Type == vec.String || doubtsPoints && f.Type.IsNumber())
		if f.needed = f.Used; f.Used {
			f.Type, columns[i] = vec.String, new(vec.Vector)
		}
	}
	decoder := asText.Decoder()
	var batch record.Batch
	for r.WantsMore() {
		block, err := file.Next()
		if err != nil {
			return
		}
		block.Split(&batch, reviewedRecords-r.records)
		r.records += len(batch.Values)
		rows := decoder.Decode(&batch, columns).Rows
		for i, column := range columns {
			for _, row := range rows {
				if column != nil && !column.IsNull(row) {
					r.add(i, column.Strings[row], file.isCSV())
				}
			}
		}
		block.Release()
	}
}

func (r *Review) add(field int, text string, isCell bool) {
	f := &r.fields[field]
	if r.spec.fields[field].Type == vec.String {
		if f.add(text); isCell && f.totalWord == "" && isTotalWord(text) {
			f.totalWord = strings.Clone(text)
		}
	} else if strings.Contains(text, ".") {
		_, mayBeGrouped := pointedThousands.reads(trimSpace(text))
		f.grouped, f.hasPoint = strings.Clone(text), f.hasPoint || !mayBeGrouped
	}
}

// Notes returns a sentence for each finding.
func (r *Review) Notes() (notes []string) {
	for i := range r.fields {
		f, name := &r.fields[i], r.spec.fields[i].Name
		if note := f.note(r.spec.Kind == Text); note != "" {
			notes = append(notes, fmt.Sprintf("field %s %s", name, note))
		}
		if f.totalWord != "" {
			notes = append(notes, fmt.Sprintf("field %s %s", name, totalWordNote(f.totalWord)))
		}
		if f.grouped != "" && !f.hasPoint {
			notes = append(notes, fmt.Sprintf(`field %s has %s, which is read as a fraction; give the source %v if its point separates thousands, and else decimal_mark: "."`,
				name, quote(f.grouped), pointedThousands))
		}
	}
	return notes
}

func totalWordNote(word string) string {
	return fmt.Sprintf("has %s, and that row counts as a record; delete it if it sums up others", quote(word))
}
