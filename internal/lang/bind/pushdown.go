package bind

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// maxPushedTerms keeps a condition from growing without end as columns are replaced by their definitions.
const maxPushedTerms = 200

// filter applies conditions as early as gives the same rows.
func (b *binder) filter(r Relation, conditions ...*syntax.Node) Relation {
	for _, condition := range conditions {
		for _, c := range syntax.Conjuncts(condition) {
			r = b.push(r, c)
		}
	}
	return r
}

func (b *binder) push(r Relation, c *syntax.Node) Relation {
	meets, steps := meetsState(r)
	if b.spend(c, steps); !meets {
		return &Filter{From: From{r}, Condition: c}
	}
	through := func(from *From, c *syntax.Node) Relation {
		from.Input = b.push(from.Input, c)
		return r
	}
	switch r := r.(type) {
	case *Filter:
		if !b.Check(c).Fallible() { // else the first may guard it
			return through(&r.From, c)
		}
	case *Compute:
		if below := Substitute(c, r.Definition); !(Set{}).Add(c)[r.Column] || below.Size(maxPushedTerms) <= maxPushedTerms && !IsConstant(r.Expr) {
			return through(&r.From, below)
		}
	case *Unnest:
		if !(Set{}).Add(c)[r.Column] {
			return through(&r.From, c)
		}
	case *Windows:
		if read := (Set{}).Add(c); r.Window.Session && bareColumns(r.Keys).Covers(c) || !r.Window.Session && !read[r.Start] && !read[r.End] {
			return through(&r.From, c)
		}
	case *Over:
		if bareColumns(r.Partition).Gives(c) {
			return through(&r.From, c)
		}
		return &Filter{From: From{r}, Condition: c, OnlyLimits: b.keepFirst(r, c)}
	case *Join:
		if b.pushIntoJoin(r, c) {
			return r
		}
	}
	return &Filter{From: From{r}, Condition: c}
}

// meetsState reports whether a condition that goes past a relation's filters and columns can save anything,
// and how many of those there are.
func meetsState(r Relation) (meets bool, steps int) {
	for ; ; steps++ {
		switch r.(type) {
		case *Filter, *Compute:
			r = r.(unary).from().Input
		case *Join, *Over, *Windows, *Unnest:
			return true, steps
		default:
			return false, steps
		}
	}
}

// covers reports whether a condition reads nothing but a relation's columns.
func (b *binder) covers(r Relation, c *syntax.Node) bool {
	columns := ColumnsOf(r)
	b.spend(c, 5*len(columns)) // which are slower to collect than to look through
	return columns.Covers(c)
}

func bareColumns(exprs []*syntax.Node) Set {
	return Set{}.Add(slices.DeleteFunc(slices.Clone(exprs), func(e *syntax.Node) bool { return e.Kind != syntax.Bound })...)
}

// keepFirst notes a condition that leaves only the first ranks, and reports whether it leaves all of those.
func (b *binder) keepFirst(o *Over, c *syntax.Node) (onlyLimits bool) {
	if c.Kind != syntax.Operator || len(o.Calls) != 1 || !slices.Contains([]string{"row_number", "rank", "dense_rank"}, o.Calls[0].Expr.Value) || len(c.Args) < 2 {
		return false
	}
	rank, limit, operator := c.Args[0], c.Args[len(c.Args)-1], c.Value
	if limit.Kind == syntax.Bound {
		rank, limit, operator = limit, rank, Mirrored[operator]
	}
	if rank.Kind != syntax.Bound || rank.Column != o.Calls[0].Column || !slices.Contains([]string{"=", "<", "<=", "between"}, operator) {
		return false
	}
	if value := b.Check(limit).Constant(); value != nil && value.Type == vec.Int && !value.IsNull(0) {
		first := int(max(value.Ints[0], 1))
		if operator == "<" {
			first = max(first-1, 1)
		}
		if o.First == 0 || first < o.First {
			o.First = first
		}
		limit := value.Ints[0]
		return operator == "=" && limit == 1 || operator == "<=" && limit >= 1 || operator == "<" && limit > 1
	}
	return false
}

// Mirrored has the comparison that holds when the operands change places.
var Mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// pushIntoJoin takes a condition on a join's rows, if it can.
func (b *binder) pushIntoJoin(j *Join, c *syntax.Node) bool {
	for side, narrower := range []map[JoinKind]JoinKind{{Right: Inner, Full: Left}, {Left: Inner, Full: Right}} {
		if kind := narrower[j.Kind]; kind != "" && !j.AsOf && rejectsNulls(c, ColumnsOf(j.Sides[side])) {
			j.Kind = kind
		}
	}
	switch {
	case j.Kind == Inner && !j.AsOf:
		b.addCondition(j, c)
	case j.Kind != Right && j.Kind != Full && b.covers(j.Sides[0], c):
		j.Sides[0] = b.push(j.Sides[0], c)
	case j.Kind == Right && !j.AsOf && b.covers(j.Sides[1], c):
		j.Sides[1] = b.push(j.Sides[1], c)
	default:
		return false
	}
	return true
}

// rejectsNulls reports whether a condition cannot be true where all of some columns are null. An outer join's rows
// that lack that side are then of no use.
func rejectsNulls(c *syntax.Node, columns Set) bool {
	var isNull func(*syntax.Node) bool
	isNull = func(n *syntax.Node) bool {
		passesNulls := n.Kind == syntax.Operator && slices.Contains([]string{"+", "-", "*", "/", "cast"}, n.Value)
		return n.Kind == syntax.Bound && columns[n.Column] || passesNulls && slices.ContainsFunc(n.Args, isNull)
	}
	if c.Is("not") && c.Args[0].Is("is null") {
		return isNull(c.Args[0].Args[0])
	}
	return c.Kind == syntax.Operator && (Mirrored[c.Value] != "" || c.Value == "<>" || c.Value == "between") && slices.ContainsFunc(c.Args, isNull)
}

// addCondition adds to a join's on, or filters the side that the condition reads if its rows count only in pairs.
func (b *binder) addCondition(j *Join, c *syntax.Node) {
	for _, c := range factor(c) {
		switch {
		case j.AsOf:
			j.On = append(j.On, c)
		case (j.Kind == Inner || j.Kind == Right || j.Kind == Semi) && b.covers(j.Sides[0], c):
			j.Sides[0] = b.push(j.Sides[0], c)
		case j.Kind != Right && j.Kind != Full && b.covers(j.Sides[1], c):
			j.Sides[1] = b.push(j.Sides[1], c)
		case c.Is("not") && c.Args[0].Is("is distinct from"):
			j.On = append(j.On, b.sameAs(c.Args[0].Args[0], c.Args[0].Args[1])...)
		default:
			j.On = append(j.On, c)
		}
	}
}

// factor returns what all the branches of an or demand, which may be a join's key, and then the whole.
func factor(c *syntax.Node) []*syntax.Node {
	branches := syntax.Disjuncts(c)
	if len(branches) == 1 {
		return branches
	}
	common := slices.DeleteFunc(syntax.Conjuncts(branches[0]), func(part *syntax.Node) bool {
		return slices.ContainsFunc(branches[1:], func(branch *syntax.Node) bool {
			return !slices.ContainsFunc(syntax.Conjuncts(branch), func(other *syntax.Node) bool { return syntax.Equal(part, other) })
		})
	})
	return append(common, c)
}

func sortedColumns(s Set) []int { return slices.Sorted(maps.Keys(s)) }

func sortedNames[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
