package postgres

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/connect/send"
	"github.com/weir/weir/internal/lang/plan"
)

// A change is one statement for many rows. Each of its columns is one parameter, an array of texts, so no value is ever part of the SQL.
type change struct {
	sql     string
	columns []*column
	rows    []*send.Row
}

var errOtherKey = errors.New("the row has the key of an earlier version of the job")

// changes returns the statements for some rows. Of a key's rows, only the last is written.
func (t *table) changes(rows []*send.Row, refuse func(*send.Row, error)) []*change {
	if t.unique == nil {
		return []*change{{t.insert(), t.columns, rows}}
	}
	upsert := &change{sql: t.insert() + t.onConflict(), columns: t.columns}
	var changes []*change
	deletes := map[string]*change{} // by which columns of the key are null
	seen, cells := make(map[string]bool, len(rows)), make([]gjson.Result, len(t.Columns))
	for _, row := range slices.Backward(rows) {
		if t.HasOtherKey(row) {
			if !t.mirrors && row.Value != nil { // a changing node writes all its rows again under the new key
				refuse(row, errOtherKey)
			}
			continue
		}
		key := t.KeyOf(t.CellsInto(cells, row))
		if seen[key] {
			continue
		}
		if seen[key] = true; row.Value != nil {
			upsert.rows = append(upsert.rows, row)
			continue
		}
		given := slices.DeleteFunc(slices.Clone(t.unique), func(c *column) bool { return c.source >= 0 && cells[c.source].Type == gjson.Null })
		pattern := names(given)
		if deletes[pattern] == nil {
			deletes[pattern] = &change{sql: t.delete(given), columns: given}
			changes = append(changes, deletes[pattern])
		}
		deletes[pattern].rows = append(deletes[pattern].rows, row)
	}
	slices.Reverse(upsert.rows)
	return append(changes, upsert)
}

// unnest returns the parameters as a relation, and each one's value in its column's type.
func unnest(columns []*column) (relation string, values []string) {
	var parameters, aliases []string
	for i, c := range columns {
		parameters, aliases = append(parameters, fmt.Sprintf("$%d::text[]", i+1)), append(aliases, fmt.Sprint("c", i))
		values = append(values, fmt.Sprintf("given.c%d::%s", i, c.typ))
	}
	return fmt.Sprintf("unnest(%s) as given(%s)", strings.Join(parameters, ", "), strings.Join(aliases, ", ")), values
}

func (t *table) insert() string {
	relation, values := unnest(t.columns)
	return fmt.Sprintf("insert into %s as target (%s) select %s from %s", t.name, names(t.columns), strings.Join(values, ", "), relation)
}

func (t *table) onConflict() string {
	others := slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return slices.Contains(t.unique, c) })
	if len(others) == 0 { // the row is written all the same, or a refill would take it for a stray
		others = t.unique
	}
	return " on conflict (" + names(t.unique) + ") do update set " +
		plan.List(others, func(c *column) string { return quote(c.name) + " = excluded." + quote(c.name) }, "")
}

// delete is for keys that are null but in the given columns. "is not distinct from" would serve all keys, but cannot use the index.
func (t *table) delete(given []*column) string {
	sql := "delete from " + t.name + " as target"
	relation, values := unnest(given)
	if len(given) > 0 {
		sql += " using " + relation
	}
	var conditions []string
	for _, c := range t.unique {
		if i := slices.Index(given, c); i >= 0 {
			conditions = append(conditions, "target."+quote(c.name)+" = "+values[i])
		} else {
			conditions = append(conditions, "target."+quote(c.name)+" is null")
		}
	}
	return sql + " where " + strings.Join(conditions, " and ")
}

// arrays returns a statement's parameters.
func (t *table) arrays(columns []*column, rows []*send.Row) []any {
	texts, arrays := make([]pgtype.FlatArray[pgtype.Text], len(columns)), make([]any, len(columns))
	for i := range texts {
		texts[i] = make([]pgtype.Text, len(rows))
		arrays[i] = texts[i]
	}
	cells := make([]gjson.Result, len(t.Columns))
	for r, row := range rows {
		t.CellsInto(cells, row)
		for i, c := range columns {
			if c.source < 0 {
				digest := sha256.Sum256([]byte(t.KeyOf(cells)))
				texts[i][r] = pgtype.Text{String: hex.EncodeToString(digest[:16]), Valid: true}
			} else if cell := cells[c.source]; cell.Type != gjson.Null {
				texts[i][r] = pgtype.Text{String: literal(cell, c.typ), Valid: true}
			}
		}
	}
	return arrays
}

var (
	// PostgreSQL has no way to store NUL, in text or in jsonb. The first pair skips an escaped backslash.
	jsonWithoutNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, `\ufffd`)
	inArray        = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

// literal returns the text that PostgreSQL reads as a value of the type.
func literal(cell gjson.Result, typ string) string {
	item, isArray := strings.CutSuffix(typ, "[]")
	switch {
	case typ == "jsonb" || typ == "json":
		return jsonWithoutNUL.Replace(cell.Raw)
	case !isArray || !cell.IsArray():
		return strings.ReplaceAll(send.Text(cell), "\x00", "\uFFFD")
	}
	var items []string
	for _, element := range cell.Array() {
		if element.Type == gjson.Null {
			items = append(items, "NULL")
		} else {
			items = append(items, `"`+inArray.Replace(literal(element, item))+`"`)
		}
	}
	return "{" + strings.Join(items, ",") + "}"
}
