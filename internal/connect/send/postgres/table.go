package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/connect/send"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
)

const (
	maxNameBytes    = 63 // PostgreSQL cuts longer ones without a word
	maxIndexColumns = 32

	// digestColumn stands for a key that an index cannot hold: one of no columns or too many, or of a whole row and its number.
	digestColumn = "_key"
	copyNumber   = "#"
)

// A table is where a node's rows go. Its names are quoted, but for bare.
type table struct {
	*send.Link
	schema, name, positions string
	bare                    string

	columns []*column
	unique  []*column // those of the key; nil where rows are only inserted
	key     []string  // the names in the node's key; likewise
	mirrors bool      // it holds a changing node's current rows, and no history
}

type column struct {
	name   string // bare
	source int    // in Link.Columns; -1 for the digest of the key
	holds  vec.Type
	typ    string // as the table has it
}

func quote(names ...string) string { return pgx.Identifier(names).Sanitize() }

// shorten keeps long names apart by a digest at their end.
func shorten(name string) string {
	if len(name) <= maxNameBytes {
		return name
	}
	suffix := fmt.Sprintf("_%08x", uint32(plan.Fingerprint(name)))
	return strings.ToValidUTF8(name[:maxNameBytes-len(suffix)], "") + suffix
}

// columnName avoids the names that every table has for itself.
func columnName(name string) string {
	if slices.Contains([]string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", digestColumn}, strings.TrimRight(name, "_")) {
		name += "_"
	}
	return shorten(name)
}

// uniqueColumns names the columns of the index for a key.
func uniqueColumns(key []string) (names []string) {
	if key != nil && (len(key) == 0 || len(key) > maxIndexColumns || slices.Contains(key, copyNumber)) {
		return []string{digestColumn}
	}
	for _, name := range key {
		names = append(names, columnName(name))
	}
	return names
}

func newTable(l *send.Link, schema string) *table {
	schema = shorten(schema)
	t := &table{Link: l, schema: quote(schema), bare: shorten(l.Target.Table), positions: quote(schema, "weir_positions")}
	t.name, t.mirrors = quote(schema, t.bare), l.Output.Updates && l.Output.Window == 0
	if l.Keyed && l.State < 0 { // an alert's rows are its history
		t.key = []string{}
		for _, i := range l.Key {
			t.key = append(t.key, l.Columns[i].Name)
		}
	}
	for i, f := range l.Columns {
		if i < len(l.Output.Fields) || strings.Trim(f.Name, copyNumber) != "" {
			t.columns = append(t.columns, &column{name: columnName(f.Name), source: i, holds: f.Type, typ: typeFor(f.Type)})
		}
	}
	for _, name := range uniqueColumns(t.key) {
		if name == digestColumn {
			t.columns = append(t.columns, &column{name: name, source: -1, holds: vec.String, typ: "uuid"})
		}
		t.unique = append(t.unique, t.columns[slices.IndexFunc(t.columns, func(c *column) bool { return c.name == name })])
	}
	return t
}

// typeFor spells types as format_type does.
func typeFor(t vec.Type) string {
	switch {
	case t.IsList():
		return typeFor(t.Item()) + "[]"
	case t.IsDecimal():
		return "numeric"
	}
	return cmp.Or(map[vec.Type]string{
		vec.Bool: "boolean", vec.Int: "bigint", vec.Float: "double precision", vec.Time: "timestamp with time zone",
		vec.Date: "date", vec.JSON: "jsonb", vec.Interval: "interval",
	}[t], "text")
}

// takes is false where a column that exists would refuse most values of a type, or change them. A type that is not known here is
// its owner's choice, such as an enum for a text.
func takes(typ string, t vec.Type) bool {
	if item, isArray := strings.CutSuffix(typ, "[]"); isArray {
		return t == vec.Null || t.IsList() && takes(item, t.Item())
	}
	switch typ {
	case "smallint", "integer", "bigint":
		return t == vec.Int || t == vec.Null || t == vec.Decimal(0)
	case "real", "double precision", "numeric":
		return t.IsNumber() || t == vec.Null
	case "timestamp with time zone", "timestamp without time zone":
		return t == vec.Time || t == vec.Date || t == vec.Null
	case "boolean", "date", "interval":
		return typ == typeFor(t) || t == vec.Null
	}
	return true
}

// migrate adds the columns and the index that the table lacks. It never drops a column or changes its type.
func (t *table) migrate(ctx context.Context, conn *pgx.Conn, earlierKey []string) error {
	// A cast to a type with a length would cut values short, so the length is left to the column.
	rows, _ := conn.Query(ctx, `select attname::text, format_type(atttypid, -1) from pg_attribute
		where attrelid = $1::text::regclass and attnum > 0 and not attisdropped`, t.name) // its error comes with the rows
	existing, name, typ := map[string]string{}, "", ""
	if _, err := pgx.ForEachRow(rows, []any{&name, &typ}, func() error { existing[name] = typ; return nil }); err != nil {
		return err
	}
	var additions []string
	for _, c := range t.columns {
		switch typ, found := existing[c.name]; {
		case !found:
			additions = append(additions, "add column "+quote(c.name)+" "+c.typ)
		case !takes(typ, c.holds):
			return fmt.Errorf("the column %s of %s is of type %s, and the node now gives %s; run: alter table %[2]s alter %[1]s type %[5]s",
				quote(c.name), t.name, typ, c.holds, c.typ)
		default:
			c.typ = typ
		}
	}
	if additions != nil {
		if _, err := conn.Exec(ctx, "alter table "+t.name+" "+strings.Join(additions, ", ")); err != nil {
			return err
		}
	}
	return t.migrateIndex(ctx, conn, uniqueColumns(earlierKey))
}

// migrateIndex takes the table's own primary key if that is the node's, and drops the index that it made for an earlier key.
func (t *table) migrateIndex(ctx context.Context, conn *pgx.Conn, earlier []string) error {
	type index struct {
		Name       string
		Constraint bool
		Columns    []string
	}
	rows, _ := conn.Query(ctx, `select indexrelid::regclass::text, exists (select from pg_constraint where conindid = indexrelid),
			array(select attname::text from pg_attribute where attrelid = indrelid and attnum = any ((indkey::int2[])[0:indnkeyatts - 1]))
		from pg_index where indrelid = $1::text::regclass and indisunique and indisvalid and indimmediate
			and indpred is null and indexprs is null and (indisprimary or indnullsnotdistinct)`, t.name)
	indexes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[index])
	if err != nil {
		return err
	}
	same := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	missing := t.unique != nil
	for _, i := range indexes {
		if same(i.Columns, uniqueColumns(t.key)) {
			missing = false
		} else if same(i.Columns, earlier) && !i.Constraint {
			if _, err := conn.Exec(ctx, "drop index "+i.Name); err != nil {
				return err
			}
		}
	}
	if missing {
		if _, err := conn.Exec(ctx, "create unique index on "+t.name+" ("+names(t.unique)+") nulls not distinct"); err != nil {
			return fmt.Errorf("indexing %s by the node's key: %w", t.name, err)
		}
	}
	return nil
}

func names(columns []*column) string {
	return plan.List(columns, func(c *column) string { return quote(c.name) }, "")
}
