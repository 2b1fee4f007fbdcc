package adhoc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/suggest"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/starter"
	"github.com/weir/weir/topology"
)

const (
	// maxMisfits distinct values of a column are looked at after a run, or maxSingly if some of them fit no type but string.
	maxMisfits, maxSingly = 1000, 20
	// maxRuns bounds how often the input is read. Each run widens at least one column.
	maxRuns = 20
	// probeRows are the values that a column is given its type by, if the sample had none.
	probeRows = 1000
)

// errAgain ends a run whose types have been widened.
var errAgain = errors.New("the types have changed")

// A misfit is the values that a column's type has refused.
type misfit struct {
	table  *table
	column starter.Column
	texts  []string
}

// misfits collects them from a run's rejects.
type misfits []*misfit

func (m *misfits) add(t *table, r record.Reject) {
	for _, c := range t.columns {
		text, ok := format.Misfit(r.Error, c.As)
		if !ok {
			continue
		}
		i := slices.IndexFunc(*m, func(other *misfit) bool { return other.column == c })
		if i < 0 {
			i, *m = len(*m), append(*m, &misfit{table: t, column: c})
		}
		if own := (*m)[i]; len(own.texts) < maxMisfits && !slices.Contains(own.texts, text) {
			own.texts = append(own.texts, text)
		}
	}
}

// widen gives the columns types that take their misfits, as far as the query allows, and reports whether any has changed.
// plans reports whether the query is valid with the types as they are.
func (q *Query) widen(found misfits, plans func() bool) (changed bool) {
	if q.runs >= maxRuns || slices.ContainsFunc(slices.Concat(q.tables, q.declared), func(t *table) bool { return !t.canRestart() }) {
		return false
	}
	for _, m := range found {
		g, c := m.table.guess, m.column.GuessedColumn
		try := func(change func() bool) bool {
			column, nulls := *c, g.Nulls
			if change() && plans() {
				changed = true
				return true
			}
			*c, g.Nulls = column, nulls
			return false
		}
		was := c.Type
		switch {
		case try(func() bool { return g.Widen(c, m.texts) }):
		// As texts, numbers would still compare and sort, but wrongly.
		case q.refs.useOf(m.column.As)&ordered == 0 && try(c.WidenToText):
			q.Notef("%s: %q is read as text, since %.60q is no %s", display.Escape(m.table.written), c.Name, m.texts[0], was)
		default:
			for _, text := range m.texts[:min(len(m.texts), maxSingly)] {
				try(func() bool { return len(m.texts) > 1 && g.Widen(c, []string{text}) })
			}
		}
	}
	return changed
}

// typeEmptyColumns looks past the sample for the values of the columns that had none in it.
// As text, which they would else be, numbers would sort and print differently.
func (q *Query) typeEmptyColumns(ctx context.Context) error {
	readsAll := q.refs.hasStar && q.tree.Limit == nil // with a limit, a column that is empty throughout must not hold the answer up
	for _, t := range q.tables {
		empty := slices.DeleteFunc(slices.Clone(t.columns), func(c starter.Column) bool {
			return t.guess.Whole || !c.IsUntyped() || c.From == "$key" || !readsAll && q.refs.useOf(c.As) == 0
		})
		if _, err := q.probe(ctx, t, empty); err != nil {
			return err
		}
	}
	return nil
}

// findLateColumn looks past the sample for a key that a planning error points at, and reports whether it has added it.
func (q *Query) findLateColumn(ctx context.Context, planning error) (bool, error) {
	fault, ok := errors.AsType[*topology.QueryError](planning)
	if !ok || q.refs.nameAt[fault.Offset] == "" {
		return false, nil
	}
	name := q.refs.nameAt[fault.Offset]
	for _, t := range q.tables {
		var known []string
		for _, c := range t.columns {
			known = append(known, c.As)
		}
		if _, isSlip := suggest.Closest(name, known); isSlip {
			return false, nil
		}
	}
	for _, t := range q.tables {
		if t.guess.Whole || t.guess.Kind != format.JSON && t.guess.Kind != format.Logfmt {
			continue
		}
		field := format.Field{Name: name, Type: vec.String, Path: []format.PathStep{{Key: name}}}
		late := starter.Column{GuessedColumn: &format.GuessedColumn{Field: field}, As: name}
		t.columns = append(t.columns, late)
		if found, err := q.probe(ctx, t, []starter.Column{late}); found || err != nil {
			return found, err
		}
		t.columns = t.columns[:len(t.columns)-1]
	}
	return false, nil
}

// probe types some string columns by their first values, and reports whether there were any.
func (q *Query) probe(ctx context.Context, t *table, columns []starter.Column) (found bool, _ error) {
	var nulls []string
	for _, word := range format.NullWords() {
		nulls = append(nulls, "'"+word+"'")
	}
	for more := true; more && len(columns) > 0; {
		var items, conditions []string
		for _, c := range columns {
			items = append(items, quoteName(c.As))
			conditions = append(conditions, fmt.Sprintf("%s not in (%s)", quoteName(c.As), strings.Join(nulls, ", ")))
		}
		job, err := q.plan(fmt.Sprintf("select %s from %s where %s limit %d",
			strings.Join(items, ", "), quoteName(t.name), strings.Join(conditions, " or "), probeRows), true, false)
		if err != nil {
			return false, err
		}
		a := q.newAnswer(job, nil)
		if err := q.runFinite(ctx, job, a); err != nil {
			return false, err
		}
		texts := make([][]string, len(columns))
		for _, row := range a.held.All() {
			for i, value := range cellsOf(row) {
				if value.Type == gjson.String && !slices.Contains(format.NullWords(), value.Str) {
					texts[i] = append(texts[i], value.Str)
				}
			}
		}
		var rest []starter.Column
		for i, c := range columns {
			if len(texts[i]) == 0 {
				rest = append(rest, c)
			} else {
				t.guess.Widen(c.GuessedColumn, texts[i]) // where no other type fits, it stays a string
			}
		}
		found, more, columns = found || len(rest) < len(columns), a.isFull() && len(rest) < len(columns), rest
	}
	return found, nil
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// cellsOf returns a row's values in order.
func cellsOf(row []byte) (cells []gjson.Result) {
	gjson.ParseBytes(row).ForEach(func(_, value gjson.Result) bool {
		cells = append(cells, value)
		return true
	})
	return cells
}
