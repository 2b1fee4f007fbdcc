package bind

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/syntax"
)

// defaultName is what DuckDB calls a column without an alias.
func (b *binder) defaultName(written *syntax.Node, s *scope) string {
	if written.Kind != syntax.Name && written.Kind != syntax.QuotedName {
		return b.spell(written, s)
	}
	if f, ok := s.find(written); ok {
		return f.name
	}
	return written.Value
}

// keywords is what duckdb_keywords() lists. DuckDB quotes those in a column's name.
//
//go:embed keywords.txt
var keywords string

func quoted(name string) string {
	if syntax.IsWord(name) && !slices.Contains(strings.Fields(keywords), strings.ToLower(name)) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

var duckTypes = map[string]string{
	"int": "INTEGER", "integer": "INTEGER", "bigint": "BIGINT", "smallint": "SMALLINT", "varchar": "VARCHAR", "boolean": "BOOLEAN",
	"float": "FLOAT", "real": "FLOAT", "timestamp": "TIMESTAMP", "decimal": "DECIMAL", "numeric": "DECIMAL", "interval": "INTERVAL",
	"json": `"json"`,
}

// spell writes an expression as DuckDB does.
func (b *binder) spell(n *syntax.Node, s *scope) string {
	var args []string
	for _, arg := range n.Args {
		args = append(args, b.spell(arg, s))
	}
	switch n.Kind {
	case syntax.Name, syntax.QuotedName:
		if n.Table != "" {
			return quoted(n.Table) + "." + quoted(n.Value)
		}
		return quoted(n.Value)
	case syntax.String:
		return "'" + strings.ReplaceAll(n.Value, "'", "''") + "'"
	case syntax.Keyword:
		return strings.Replace(n.Value, "null", "NULL", 1)
	case syntax.Interval:
		if written := strings.Fields(b.Text[n.Start:n.End]); len(written) == 3 && !strings.HasSuffix(written[2], "'") {
			return spellInterval(written[1], strings.ToLower(written[2]))
		}
		return "CAST('" + n.Value + "' AS INTERVAL)"
	case syntax.Call:
		return b.spellCall(n, args, s)
	case syntax.Operator:
		if text, ok := spellForm(n, args); ok {
			return text
		}
		return spellOperator(n, args)
	}
	return b.Text[n.Start:n.End]
}

func spellOperator(n *syntax.Node, args []string) string {
	infix := func(operator string, args ...string) string { return "(" + strings.Join(args, " "+operator+" ") + ")" }
	symbols := map[string]string{"<>": "!=", "like": "~~", "ilike": "~~*", "is distinct from": "IS DISTINCT FROM"}
	switch n.Value {
	case "and", "or":
		operands := map[string]func(*syntax.Node) []*syntax.Node{"and": syntax.Conjuncts, "or": syntax.Disjuncts}[n.Value](n)
		for i, arg := range n.Args {
			if len(operands) > 2 && arg.Is(n.Value) {
				args[i] = args[i][1 : len(args[i])-1]
			}
		}
		return infix(strings.ToUpper(n.Value), args...)
	case "not":
		if inner := n.Args[0]; inner.Is("is null") {
			return strings.TrimSuffix(args[0], "NULL)") + "NOT NULL)"
		} else if inner.Is("is distinct from") {
			return strings.Replace(args[0], " IS DISTINCT", " IS NOT DISTINCT", 1)
		} else if inner.Is("like") || inner.Is("ilike") {
			return strings.Replace(args[0], " ~~", " !~~", 1)
		}
		return "(NOT " + args[0] + ")"
	case "is null":
		return "(" + args[0] + " IS NULL)"
	case "in":
		return "(" + args[0] + " IN (" + strings.Join(args[1:], ", ") + "))"
	case "between":
		return "(" + args[0] + " BETWEEN " + args[1] + " AND " + args[2] + ")"
	case "cast", "try_cast":
		return strings.ToUpper(n.Value) + "(" + args[0] + " AS " + spellType(n.Target) + ")"
	case "case", "case of":
		return spellCase(args, n.Value == "case of")
	case "[…]":
		return "list_value(" + strings.Join(args, ", ") + ")"
	case "[n]":
		return args[0] + "[" + args[1] + "]"
	}
	if len(args) == 1 {
		return "(" + n.Value + "(" + args[0] + "))"
	}
	if symbol, ok := symbols[n.Value]; ok {
		return infix(symbol, args...)
	}
	return infix(n.Value, args...)
}

func spellType(t syntax.Type) string {
	name, ok := duckTypes[t.Name]
	if !ok {
		name = t.Name
	}
	if t.Numbers != nil {
		name += "(" + strings.Join(t.Numbers, ", ") + ")"
	}
	return name + strings.Repeat("[]", t.Lists)
}

func spellCase(args []string, hasSubject bool) string {
	text, subject := "CASE ", args[0]
	if hasSubject {
		args = args[1:]
	}
	for ; len(args) > 1; args = args[2:] {
		if hasSubject {
			args[0] = "(" + subject + " = " + args[0] + ")"
		}
		text += " WHEN (" + args[0] + ") THEN (" + args[1] + ")"
	}
	return text + " ELSE " + append(args, "NULL")[0] + " END"
}

func (b *binder) spellCall(n *syntax.Node, args []string, s *scope) string {
	name, inside := quoted(n.Value), strings.Join(args, ", ")
	switch {
	case n.Value == "count" && (inside == "*" || inside == ""):
		if inside = ""; n.Over == nil {
			name = "count_star"
		}
	case n.Value == "date_part" && len(args) == 2 && n.Args[0].Kind == syntax.String && b.Text[n.Args[0].Start] != '\'':
		inside = "'" + spellPart(n.Args[0].Value) + "', " + args[1]
	case n.Value == "coalesce":
		name = "COALESCE"
	case n.Value == "substring" && len(args) > 1 && args[1] == "": // substring(s for 2)
		inside = strings.Replace(inside, ", , ", ", 1, ", 1)
	case n.Distinct:
		inside = "DISTINCT " + inside
	}
	if n.IgnoreNulls {
		inside += " IGNORE NULLS"
	}
	text := name + "(" + inside + b.spellOrder(" ORDER BY ", n.Order, s) + ")"
	if n.Filter != nil {
		text += " FILTER (WHERE " + b.spell(n.Filter, s) + ")"
	}
	if n.Over == nil {
		return text
	}
	w := s.window(n.Over, 0)
	var partition []syntax.OrderItem
	for _, key := range w.Partition {
		partition = append(partition, syntax.OrderItem{Expr: key})
	}
	over := b.spellOrder(" PARTITION BY ", partition, s) + b.spellOrder(" ORDER BY ", w.Order, s)
	if f := w.Frame; f != nil {
		over += " " + strings.ToUpper(f.Unit) + " BETWEEN " + b.spellBound(f.Start, s) + " AND " + b.spellBound(f.End, s)
	}
	return text + " OVER (" + strings.TrimPrefix(over, " ") + ")"
}

func (b *binder) spellOrder(lead string, items []syntax.OrderItem, s *scope) (text string) {
	for _, item := range items {
		text, lead = text+lead+b.spell(item.Expr, s), ", "
		if item.Descending {
			text += " DESC"
		}
		if item.NullsFirst {
			text += " NULLS FIRST"
		}
	}
	return text
}

func (b *binder) spellBound(bound syntax.FrameBound, s *scope) string {
	switch {
	case bound.Side == "current":
		return "CURRENT ROW"
	case bound.Offset == nil:
		return "UNBOUNDED " + strings.ToUpper(bound.Side)
	}
	return b.spell(bound.Offset, s) + " " + strings.ToUpper(bound.Side)
}
