package bind

import (
	"slices"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
)

// A Relation is one step of relational algebra. It says which rows there are, and nothing of how or when they are made.
//
// Its expressions name columns by nodes of kind syntax.Bound. A column has one number in the whole query. Only an
// Aggregate, a Union and the right side of a join that merely tests hide the columns below them.
type Relation interface {
	Inputs() []Relation
	Exprs() []*syntax.Node
}

// A Definition gives a column its value.
type Definition struct {
	Column int
	Expr   *syntax.Node
}

// From is embedded by the relations with one input.
type From struct{ Input Relation }

// Inputs implements Relation.
func (f *From) Inputs() []Relation { return []Relation{f.Input} }

func (f *From) input() *Relation { return &f.Input }

func (f *From) from() *From { return f }

type unary interface{ from() *From }

type leaf struct{}

func (leaf) Inputs() []Relation    { return nil }
func (leaf) Exprs() []*syntax.Node { return nil }

// A Scan is the rows of one of the job's nodes.
type Scan struct {
	leaf
	At      int
	Name    string
	Columns []int // beside the node's fields
	Key     []int // those in which no two rows agree; nil if none are known
}

// Once is one row without columns.
type Once struct{ leaf }

// Values is rows that the query spells out. Its input makes them from a Once.
type Values struct {
	From
	Cells   [][]*syntax.Node // by row, then beside Columns
	Columns []int
}

// Exprs implements Relation.
func (*Values) Exprs() []*syntax.Node { return nil }

// A Filter keeps the rows for which a condition is true.
type Filter struct {
	From
	Condition *syntax.Node
	// OnlyLimits says that the condition holds for all the First rows of the Over below.
	OnlyLimits bool
}

// Exprs implements Relation.
func (f *Filter) Exprs() []*syntax.Node { return []*syntax.Node{f.Condition} }

// A Compute adds a column.
type Compute struct {
	From
	Definition
}

// Exprs implements Relation.
func (c *Compute) Exprs() []*syntax.Node { return []*syntax.Node{c.Expr} }

// An Unnest repeats each row for every element of a list.
type Unnest struct {
	From
	Definition
}

// Exprs implements Relation.
func (u *Unnest) Exprs() []*syntax.Node { return []*syntax.Node{u.Expr} }

// Windows repeats each row for every window that holds its Time, and adds that window's bounds.
type Windows struct {
	From
	Time       *syntax.Node
	Window     plan.Window
	Keys       []*syntax.Node // of sessions
	Start, End int
}

// Exprs implements Relation.
func (w *Windows) Exprs() []*syntax.Node { return append([]*syntax.Node{w.Time}, w.Keys...) }

// An Aggregate has a row for each group that has rows. A group that is just a column may keep its number.
type Aggregate struct {
	From
	At     int
	What   string // the SQL that it stands for
	Groups []Definition
	Calls  []Definition
	PerRow bool // each group is one row of the query around a subquery, so it is never a running total

	unseeded *Aggregate // a total, but without a row if its input has none
}

// Exprs implements Relation.
func (a *Aggregate) Exprs() []*syntax.Node { return exprsOf(slices.Concat(a.Groups, a.Calls)) }

// An Over adds the values of window functions that share a partition and an order.
type Over struct {
	From
	At        int
	What      string
	Partition []*syntax.Node
	Order     []syntax.OrderItem
	Calls     []Definition
	First     int  // unless it is 0, the rows whose only call is greater are not wanted
	Sorts     bool // the order of its rows is wanted, even if no call is
}

// Exprs implements Relation.
func (o *Over) Exprs() []*syntax.Node {
	all := append(exprsOf(o.Calls), o.Partition...)
	for _, item := range o.Order {
		all = append(all, item.Expr)
	}
	return all
}

// A JoinKind says which rows a Join has.
type JoinKind string

// The kinds of join. The last three give left rows only, each at most once.
const (
	Inner JoinKind = "inner"
	Left  JoinKind = "left"
	Right JoinKind = "right"
	Full  JoinKind = "full"
	Semi  JoinKind = "semi"
	Anti  JoinKind = "anti"
	Mark  JoinKind = "mark" // every left row, and whether it has a partner
)

// Pairs reports whether the join gives the right side's columns.
func (k JoinKind) Pairs() bool { return k != Semi && k != Anti && k != Mark }

// A Join pairs the rows for which all its conditions are true.
type Join struct {
	At    int
	What  string
	Kind  JoinKind
	AsOf  bool
	Sides [2]Relation
	On    []*syntax.Node
	Mark  int
}

// Inputs implements Relation.
func (j *Join) Inputs() []Relation { return j.Sides[:] }

// Exprs implements Relation.
func (j *Join) Exprs() []*syntax.Node { return j.On }

// A Union has all the rows of its branches.
type Union struct {
	Branches []Relation
	Columns  []int
	Sources  [][]int // by branch, then beside Columns; of the same types
}

// Inputs implements Relation.
func (u *Union) Inputs() []Relation { return u.Branches }

// Exprs implements Relation.
func (*Union) Exprs() []*syntax.Node { return nil }

func exprsOf(definitions []Definition) (exprs []*syntax.Node) {
	for _, d := range definitions {
		exprs = append(exprs, d.Expr)
	}
	return exprs
}

// A Set is some columns.
type Set map[int]bool

// Add adds the columns that some expressions read.
func (s Set) Add(exprs ...*syntax.Node) Set {
	for _, e := range exprs {
		e.Find(func(n *syntax.Node) bool {
			if n.Kind == syntax.Bound && n.Column != Now {
				s[n.Column] = true
			}
			return false
		})
	}
	return s
}

// Covers reports whether an expression reads no other columns.
func (s Set) Covers(e *syntax.Node) bool {
	return !reads(e, func(column int) bool { return !s[column] })
}

// Gives reports whether an expression reads some of the columns, and no others.
func (s Set) Gives(e *syntax.Node) bool { return s.Covers(e) && !IsConstant(e) }

// IsConstant reports whether an expression reads no column.
func IsConstant(e *syntax.Node) bool { return Set(nil).Covers(e) }

func reads(e *syntax.Node, is func(column int) bool) bool {
	return e.Find(func(n *syntax.Node) bool { return n.Kind == syntax.Bound && n.Column != Now && is(n.Column) }) != nil
}

// ColumnsOf returns the columns that a relation's rows have.
func ColumnsOf(r Relation) Set { return Set{}.addColumnsOf(r) }

func (s Set) addColumnsOf(r Relation) Set {
	own, below := []int(nil), r.Inputs()
	define := func(definitions ...Definition) {
		for _, d := range definitions {
			own = append(own, d.Column)
		}
	}
	switch r := r.(type) {
	case *Scan:
		own = r.Columns
	case *Compute:
		define(r.Definition)
	case *Unnest:
		define(r.Definition)
	case *Windows:
		own = []int{r.Start, r.End}
	case *Over:
		define(r.Calls...)
	case *Aggregate:
		below = nil
		define(slices.Concat(r.Groups, r.Calls)...)
	case *Union:
		own, below = r.Columns, nil
	case *Join:
		if !r.Kind.Pairs() {
			below = below[:1]
		}
		if r.Kind == Mark {
			own = []int{r.Mark}
		}
	}
	for _, column := range own {
		s[column] = true
	}
	for _, input := range below {
		s.addColumnsOf(input)
	}
	return s
}
