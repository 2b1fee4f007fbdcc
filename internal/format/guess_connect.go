package format

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/connect"
	"github.com/weir/weir/internal/format/jsontext"
)

// This file guesses what Kafka Connect and Debezium have written.

// readObjects takes a sample of JSON objects.
func (g *Guess) readObjects(objects []string) {
	schemas := unwrapAll(objects)
	rows, deleted := debeziumRows(objects)
	if rows == nil {
		g.schemas = append(g.schemas, schemas...)
		g.readJSON(objects)
		return
	}
	schemas, g.schemas = append(g.schemas, schemas...), nil
	for _, t := range schemas {
		if after := t.At(afterKey); after != nil {
			g.schemas = append(g.schemas, after)
		}
	}
	g.deleted, g.Records, g.isDebezium = deleted, len(rows), true
	g.readJSON(rows)
	g.isDebezium = len(g.Columns) > 0
}

// unwrapAll replaces wrapped records with their payloads, as fields would read those. It returns the schemas.
func unwrapAll(objects []string) (schemas []*connect.Type) {
	known := map[string]*connect.Type{}
	for i, text := range objects {
		schema, payload, _, ok := cutWrapping(text)
		if !ok || payload[0] != '{' {
			continue
		}
		t, seen := known[schema]
		if !seen {
			t = connect.Parse(schema).WithoutDocuments()
			if known[schema] = t; t != nil {
				schemas = append(schemas, t)
			}
		}
		if t != nil || schema == "null" {
			objects[i] = string(t.AppendPlain(nil, payload))
		}
	}
	return schemas
}

// debeziumRows returns the rows that a sample of change events has put, and those that it has deleted. It returns none for other samples.
func debeziumRows(objects []string) (rows []string, deleted []gjson.Result) {
	events, notices := 0, 0
	for i, text := range objects {
		event := gjson.Parse(text)
		op := event.Get("op").Str
		switch {
		case len(op) != 1 || !strings.Contains("crudtm", op) || !event.Get("source").IsObject():
			if isDebeziumNotice(event) {
				notices++
			} else if i-notices > 100 && events == 0 {
				return nil, nil
			}
			continue
		case event.Get(afterKey).IsObject():
			rows = append(rows, event.Get(afterKey).Raw)
		case op == "d" && event.Get("before").IsObject():
			deleted = append(deleted, event.Get("before"))
		}
		events++
	}
	if !most(events, len(objects)-notices) {
		return nil, nil
	}
	if rows == nil && deleted != nil {
		rows = []string{deleted[0].Raw}
	}
	return rows, deleted
}

// asOneValue returns a value of a sample's record as a field would take it, and whether it is not to be looked into.
func (g *Guess) asOneValue(value gjson.Result, path []string) (_ gjson.Result, isOne bool) {
	if g.isDebezium && len(value.Raw) > len(placeholder) && isPlaceholder(value.Raw) {
		return gjson.Result{}, true
	}
	if value.IsObject() && len(value.Raw) < 100 && len(value.Map()) == 2 {
		if number, ok := connect.AppendVariableDecimal(nil, value.Raw); ok {
			return gjson.ParseBytes(number), true
		}
	}
	return value, value.IsObject() && slices.ContainsFunc(g.schemas, func(t *connect.Type) bool { return t.At(path...) != nil && t.At(path...).Kind == "map" })
}

// declaredType returns a column's type in the latest of the sample's schemas that has it, or nil.
func (g *Guess) declaredType(c *GuessedColumn) *connect.Type {
	if len(g.schemas) == 0 {
		return nil
	}
	path := (&field{Field: c.Field}).steps()
	for _, schema := range slices.Backward(g.schemas) {
		if t := schema.At(path...); t != nil {
			return t
		}
	}
	return nil
}

// takeDeclaredType lets a schema overrule the guess, but for texts and whole numbers, which may be anything.
func (g *Guess) takeDeclaredType(c *GuessedColumn) {
	t := g.declaredType(c)
	if t == nil && g.isDebezium && c.Type == vec.Int && !codeNames.MatchString(c.Name) {
		// Without a schema, only their size tells the microseconds of a timestamp column.
		if shape := shapeOf(c.texts); shape.least >= float64(recentFrom*1e6) && shape.least < float64(recentUntil*1e6) {
			c.Type, c.Layout = vec.Time, "unix_us"
		}
	}
	if t == nil {
		return
	}
	isList := t.Item != nil && (t.Kind == "array" || c.isList)
	if isList {
		t = t.Item
	}
	var declared vec.Type
	switch {
	case t.Logical == connect.Decimal && t.Scale >= 0 && t.Scale <= 9:
		declared = vec.Decimal(t.Scale)
	case t.Logical == connect.Decimal, t.Logical == connect.VariableDecimal, strings.HasPrefix(t.Kind, "float"), t.Kind == "double":
		declared = vec.Float
		if digits := shapeOf(g.notation().numbersIn(c.texts)).mostDigits; t.Logical == connect.VariableDecimal && len(c.texts) > 0 && digits <= 9 {
			declared = vec.Decimal(digits)
			g.doubt("%s has no fixed scale, so a record with more than %d fraction digits will be rejected", quote(c.Name), digits)
		}
	case t.Clock == jsontext.Date:
		declared = vec.Date
	case t.Clock == jsontext.TimeOfDay, t.Kind == "bytes":
		declared = vec.String
	case t.Clock != 0:
		declared = vec.Time
	case t.Name == connect.DocumentName, t.Kind == "map", t.Kind == "struct", t.Kind == "array":
		declared = vec.JSON
	case t.Kind == "boolean":
		declared = vec.Bool
	case strings.HasPrefix(t.Kind, "int") && c.Type.Item() != vec.Time:
		declared = vec.Int
	case isList && len(c.texts) == 0:
		declared = vec.String
	default:
		return
	}
	if c.Type, c.Layout, c.isDeclared = declared, "", true; isList {
		c.Type = vec.List(declared)
	}
}

// guessKey marks the columns that identify a row of Debezium's. Only the names in Kafka keys, which may be nil, make that certain.
func (g *Guess) guessKey(inKafkaKeys []string) {
	g.Changes = Debezium
	if len(g.schemas) == 0 && g.Kind == JSON {
		g.doubt("the records have no schema, so a date may have been taken for a number, and a decimal for text")
	}
	if inKafkaKeys != nil && g.markKey(func(c *GuessedColumn) bool { return slices.Contains(inKafkaKeys, c.Name) }, len(inKafkaKeys)) {
		return
	}
	// Unless the table has REPLICA IDENTITY FULL, a delete has its key's columns, and nothing or a zero in the others.
	inDeletes := func(c *GuessedColumn) bool {
		return len(c.Path) == 1 && slices.ContainsFunc(g.deleted, func(before gjson.Result) bool {
			value := before.Get(gjson.Escape(c.Name))
			return strings.Trim(value.String(), "0.") != "" && value.Type != gjson.False && !strings.HasPrefix(value.Str, "1970-01-01")
		})
	}
	isFilled := func(c *GuessedColumn) bool { return c.Filled == g.Records && !c.Type.IsList() && c.Type != vec.JSON }
	shown := count(g.Columns, inDeletes)
	switch {
	case shown > 0 && shown < count(g.Columns, isFilled) && g.markKey(inDeletes, shown):
		g.doubtKey("as only that is in its deletes")
	case g.markKey(func(c *GuessedColumn) bool { return strings.EqualFold(c.Name, "id") }, 1):
		g.doubtKey("by its name")
	default:
		best := g.Columns[0]
		for _, c := range g.Columns {
			if isFilled(c) && (!isFilled(best) || codeNames.MatchString(c.Name) && (!codeNames.MatchString(best.Name) || c.Distinct > best.Distinct)) {
				best = c
			}
		}
		best.IsKey = true
		g.doubtKey("as the sample has no Kafka keys")
	}
}

// markKey marks the columns that pass a test, if there are just so many.
func (g *Guess) markKey(is func(*GuessedColumn) bool, wanted int) bool {
	if count(g.Columns, is) != wanted {
		return false
	}
	for _, c := range g.Columns {
		c.IsKey = is(c)
	}
	return true
}

func (g *Guess) doubtKey(how string) {
	var names []string
	for _, c := range g.Columns {
		if c.IsKey {
			names = append(names, c.Name)
		}
	}
	g.doubt("the key is guessed to be %s, %s; it has to be the table's primary key", quoteList(names), how)
}

// addKeyColumns adds what a topic's keys hold and its values lack.
func (g *Guess) addKeyColumns(keys *Guess, kind Kind) {
	for _, c := range keys.Columns {
		isInValue := slices.ContainsFunc(g.Columns, func(other *GuessedColumn) bool { return strings.EqualFold(other.Name, c.Name) })
		if !isInValue && len(g.Columns) < maxGuessed {
			c.Path, c.Filled = slices.Insert(c.Path, 0, PathStep{Key: "$key"}), c.Filled*g.Records/keys.Records
			g.Columns, g.Keys.Kind = append(g.Columns, c), kind
		}
	}
}
