package lower

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/processors/asof"
	"github.com/weir/weir/processors/join"
	"github.com/weir/weir/topology/build"
)

// A joining is a Join of two streams on its way to an operator. Arrays are by side.
type joining struct {
	*planner
	*bind.Join
	sides   [2]*stream
	columns [2]bind.Set

	keys        [2][]*syntax.Node
	comparisons []comparison
	others      []*syntax.Node // all the conditions that are no keys
}

// A comparison is a condition between a value of each side.
type comparison struct {
	operands [2]*syntax.Node
	operator string
}

func (p *planner) join(j *bind.Join) *stream {
	g := p.newJoining(j)
	if lookup, side := p.asLookup(j); lookup != nil {
		if g.sides[side] = p.relation(j.Sides[side]); !g.sides[side].rows.Stage.Retracts() { // else the table could change between a row and its retraction
			return lookup.lookUp(g.sides[side])
		}
	}
	for side := range g.sides {
		if g.sides[side] == nil {
			g.sides[side] = p.relation(j.Sides[side])
		}
	}
	if p.Changes {
		return g.changing()
	}
	if j.AsOf {
		return g.asOf()
	}
	return g.interval()
}

func (p *planner) newJoining(j *bind.Join) *joining {
	g := &joining{planner: p, Join: j, columns: [2]bind.Set{bind.ColumnsOf(j.Sides[0]), bind.ColumnsOf(j.Sides[1])}}
	for _, c := range j.On {
		found := g.compare(c)
		g.comparisons = append(g.comparisons, found...)
		if len(found) == 1 && c.Is("=") {
			if t := p.CommonType(c.Args[0], c.Args[1]); !t.IsList() && t != vec.Null {
				for side, operand := range found[0].operands {
					g.keys[side] = append(g.keys[side], p.Convert(operand, t))
				}
				continue
			}
		}
		g.others = append(g.others, c)
	}
	return g
}

// compare returns what a condition says of a left value and a right one.
func (g *joining) compare(c *syntax.Node) []comparison {
	if c.Is("between") {
		return slices.Concat(g.compare(syntax.Template(c, "_0 >= _1", c.Args...)), g.compare(syntax.Template(c, "_0 <= _2", c.Args...)))
	}
	if c.Kind != syntax.Operator || bind.Mirrored[c.Value] == "" {
		return nil
	}
	a, b := c.Args[0], c.Args[1]
	switch {
	case g.columns[0].Gives(a) && g.columns[1].Gives(b):
		return []comparison{{[2]*syntax.Node{a, b}, c.Value}}
	case g.columns[0].Gives(b) && g.columns[1].Gives(a):
		return []comparison{{[2]*syntax.Node{b, a}, bind.Mirrored[c.Value]}}
	}
	return nil
}

func (g *joining) isOuter(side int) bool {
	return g.Kind == bind.Full || g.Kind == []bind.JoinKind{bind.Left, bind.Right}[side]
}

// meet brings the rows of both sides to one event time for each window, if they are joined by window.
func (g *joining) meet() (met bool) {
	if g.Finite {
		g.sides[0].toEnd()
		g.sides[1].toEnd()
		return true
	}
	for i := range g.keys[0] {
		left, isLeft := g.sides[0].timeOf(g.keys[0][i])
		right, isRight := g.sides[1].timeOf(g.keys[1][i])
		if isLeft && isRight && left.IsBounded() && right.IsBounded() && left.Window.Fixed() && left.Window == right.Window && left.IsEnd == right.IsEnd {
			g.sides[0].bringInStep(g.keys[0][i])
			g.sides[1].bringInStep(g.keys[1][i])
			return true
		}
	}
	return false
}

// bounds works out how much later than a row of each side its partners can be, and the columns that say so for each row.
func (g *joining) bounds() (reach [2]time.Duration, until [2]*syntax.Node) {
	if g.meet() {
		return reach, until
	}
	reach = [2]time.Duration{join.Forever, join.Forever}
	comparisons := g.comparisons
	for _, c := range g.others {
		for _, bound := range g.implied(c) {
			comparisons = append(comparisons, g.compare(bound)...)
		}
	}
	for _, c := range comparisons {
		for side, operator := range []string{c.operator, bind.Mirrored[c.operator]} {
			own, ownKnown := g.sides[side].timeOf(c.operands[side])
			other, otherKnown := g.sides[1-side].timeOf(c.operands[1-side])
			if operator == "<" || operator == "<=" || !otherKnown || other.Behind == build.Unbounded {
				continue
			}
			if operator == ">" {
				other.Behind--
			}
			if ownKnown && own.Ahead != build.Unbounded {
				reach[side] = min(reach[side], build.Sum(own.Ahead, other.Behind))
			} else if until[side] == nil && g.Check(c.operands[side]).Type() == vec.Time {
				until[side] = shifted(c.operands[side], max(other.Behind, 0))
			}
		}
	}
	return reach, until
}

const boundAdvice = "bound each side's event time by the other's, as in: and b.ts between a.ts and a.ts + interval '1 hour'"

func (g *joining) interval() *stream {
	reach, until := g.bounds()
	spec := join.Spec{Reach: reach, Outer: [2]bool{g.isOuter(0), g.isOuter(1)}, Mark: -1}
	spec.Wanted = map[bind.JoinKind]join.Wanted{bind.Semi: join.OnlyMatched, bind.Anti: join.OnlyUnmatched, bind.Mark: join.Both}[g.Kind]
	for side, waits := range []bool{spec.Outer[0] || g.Kind == bind.Anti || g.Kind == bind.Mark, spec.Outer[1]} {
		if waits && reach[side] == join.Forever && until[side] == nil {
			changes("in %s a row's partner could come at any time", boundAdvice, g.What)
		}
	}
	from := g.exchanges()
	out, stage := g.bring(from, reach)
	compile := func(n *syntax.Node) *expr.Expr {
		if n == nil {
			return nil
		}
		return out.compile(n)
	}
	spec.Until = [2]*expr.Expr{compile(until[0]), compile(until[1])}
	if g.Kind == bind.Inner && spec.Logged() { // a filter does the same, and keeps the join the cheaper kind
		g.filterPairs(out)
	} else {
		spec.Condition = compile(syntax.Chain("and", g.others))
	}
	if g.Kind == bind.Mark {
		mark := build.Give(stage, expr.Field{Name: "exists", Type: vec.Bool, Canonical: build.Derived("mark", fmt.Sprint(out.rows.Depth))})
		spec.Mark = mark.Slot
		out.put(g.Mark, mark)
	}
	identity := fmt.Sprint("join ", g.Kind, " ", int64(reach[0]), int64(reach[1]), plan.Canonical(spec.Until[0]), " ", plan.Canonical(spec.Until[1]), " ", plan.Canonical(spec.Condition))
	op := build.Join(g.keyed(g.text(string(g.Kind)), identity, from...), spec)
	stage.Origin = op
	if state := op.Bound(); state != "" {
		g.keeps(g.At, g.What, state, "")
	} else if (reach[0] == join.Forever && until[0] == nil) != (reach[1] == join.Forever && until[1] == nil) {
		g.keeps(g.At, g.What, "the rows of one side", boundAdvice)
	} else {
		g.keeps(g.At, g.What, "the rows of both sides", boundAdvice)
		g.unboundedJoins++
	}
	return g.leave(out)
}

func (g *joining) text(kind string) string {
	if len(g.On) == 0 {
		return kind + " join"
	}
	var texts []string
	for _, c := range g.On {
		texts = append(texts, g.TextOf(c))
	}
	return kind + " join on " + strings.Join(slices.Compact(texts), " and ")
}

func (g *joining) exchanges() []*plan.Exchange {
	from := []*plan.Exchange{{}, {}}
	for side, s := range g.sides {
		for _, key := range g.keys[side] {
			from[side].Key = append(from[side].Key, s.compile(key))
		}
	}
	return from
}

// bring adds the join's stage with the columns of both sides. A row's event time grows by at most its side's delay.
func (g *joining) bring(from []*plan.Exchange, delay [2]time.Duration) (*stream, *plan.Stage) {
	var rows [2]build.Rows
	var columns [2][]int
	for side, s := range g.sides {
		rows[side], columns[side] = s.pack()
		from[side].Input = rows[side].Input()
	}
	stage := g.builder.Stage(g.Node, new(plan.Union))
	out := g.newStream(build.Rows{Stage: stage, Depth: max(rows[0].Depth, rows[1].Depth) + 1})
	out.atEnd = g.sides[0].atEnd
	g.joins++
	for side, s := range g.sides {
		for i, field := range build.Bring(stage, side, rows[side].Fields, &from[side].Edge) {
			out.put(columns[side][i], field)
		}
		for column, t := range s.times {
			if side == 1 && t.Absent != 0 { // the left side may have the same numbers, from another view
				t.Absent = build.Anywhere
			}
			if t = t.Delayed(delay[side]); g.isOuter(1 - side) {
				t = t.Outer(g.joins * (1 - 2*side))
			}
			out.times[column] = t
		}
	}
	return out, stage
}

// leave drops the right side's columns, unless the join gives them.
func (g *joining) leave(out *stream) *stream {
	for column := range g.columns[1] {
		if !g.Kind.Pairs() {
			delete(out.values, column)
			delete(out.fields, column)
			delete(out.times, column)
		}
	}
	return out
}

func (g *joining) asOf() *stream {
	unequal := slices.DeleteFunc(slices.Clone(g.comparisons), func(c comparison) bool { return c.operator == "=" })
	if g.Kind != bind.Inner && g.Kind != bind.Left || len(g.others) != 1 || len(unequal) != 1 || unequal[0].operator[0] == '<' {
		changes("%s waits for later rows", "make it an inner or left join that looks back, as in p.ts >= r.ts", g.What)
	}
	times := unequal[0].operands
	left, _ := g.sides[0].timeOf(times[0])
	right, _ := g.sides[1].timeOf(times[1])
	shift := max(left.Behind, right.Behind)
	if g.Finite {
		shift = 0
	}
	for side, s := range g.sides {
		if g.Finite && (side == 1 || g.Kind == bind.Inner) {
			s.filters = append(s.filters, syntax.Template(times[side], "_0 is not null", times[side]))
		}
		if !s.followBy(times[side], shift) {
			changes("%s is not event time, and an earlier version could still come", "use event time (%s)", g.TextOf(times[side]), s.eventTimeAdvice())
		}
	}
	from := g.exchanges()
	out, stage := g.bring(from, [2]time.Duration{0, build.Unbounded})
	spec := asof.Spec{Outer: g.Kind == bind.Left, Strict: unequal[0].operator == ">"}
	op := build.AsOf(g.keyed(g.text("asof "+string(g.Kind)), fmt.Sprint("asof ", spec), from...), spec)
	stage.Origin = op
	g.keeps(g.At, g.What, op.Bound(), "")
	return g.leave(out)
}

// filterPairs applies an inner join's further conditions after it.
func (g *joining) filterPairs(out *stream) {
	out.at = g.numbers[g.Join] + 1
	out.filter(g.others...)
}
