package expr

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// The terms here give a later argument only the rows that reach it, so that a condition can guard
// a cast that would fail.

func bindLogic(c *call) *term {
	if !c.want(vec.Bool, vec.Bool) {
		return nil
	}
	return c.logic(c.name, c.args[0], c.args[1])
}

func (c *call) logic(name string, left, right *term) *term {
	decisive := bit(name == "or") // the value with which either side settles the result
	t := c.newTerm(vec.Bool, left, right)
	t.build = func(v *Evaluator) step {
		first, second := left.build(v), right.build(v)
		var out vec.Vector
		var open vec.Selection
		return func(rows vec.Selection) *vec.Vector {
			out.Reset(vec.Bool, v.batch.Rows)
			a := first(rows)
			open = vec.Resize(open, len(rows))
			var n int64
			for _, row := range rows {
				out.Ints[row], open[n] = decisive, row
				n += bit(a.Ints[row] != decisive) | bit(a.IsNull(row))
			}
			b := second(open[:n])
			copyRows(&out, b, open[:n])
			if a.HasNulls() {
				for _, row := range open[:n] {
					if a.Nulls[row] && b.Ints[row] != decisive {
						out.SetNull(row)
					}
				}
			}
			return &out
		}
	}
	return fold(t)
}

// bindCase takes each condition followed by its result, and then any result for the rest.
func bindCase(c *call) *term { return c.choose(c.args) }

func bindCaseOf(c *call) *term {
	return c.share(c.args[0], func(subject *term) *term {
		args := slices.Clone(c.args[1:])
		for i := 0; i+1 < len(args); i += 2 {
			if args[i] = c.compare("=", subject, args[i]); args[i] == nil {
				return nil
			}
		}
		return c.choose(args)
	})
}

func bindNullIf(c *call) *term {
	return c.share(c.args[0], func(x *term) *term {
		equal := c.compare("=", x, c.args[1])
		if equal == nil {
			return nil
		}
		return c.choose([]*term{equal, nullTerm(vec.Null), x})
	})
}

func (c *call) choose(args []*term) *term {
	var conditions, results []*term
	for ; len(args) >= 2; args = args[2:] {
		conditions, results = append(conditions, c.need(args[0], vec.Bool)), append(results, args[1])
	}
	if len(args) == 0 {
		args = []*term{nullTerm(vec.Null)}
	}
	results = append(results, args[0])
	typ, ok := c.unify(results)
	if !ok || slices.Contains(conditions, nil) {
		return nil
	}
	t := c.newTerm(typ, slices.Concat(conditions, results)...)
	t.build = func(v *Evaluator) step {
		tests, branches := v.steps(conditions), v.steps(results)
		var out vec.Vector
		var taken, rest vec.Selection
		return func(rows vec.Selection) *vec.Vector {
			out.Reset(typ, v.batch.Rows)
			for i, test := range tests {
				holds := test(rows)
				taken, rest = split(rows, taken, rest, func(row int32) bool { return holds.Ints[row] == 1 && !holds.IsNull(row) })
				copyRows(&out, branches[i](taken), taken)
				if rows = rest; len(rows) == 0 {
					return &out
				}
			}
			copyRows(&out, branches[len(tests)](rows), rows)
			return &out
		}
	}
	return fold(t)
}

func bindCoalesce(c *call) *term {
	typ, ok := c.unify(c.args)
	if !ok {
		return nil
	}
	return c.coalesce(typ, c.args...)
}

func (c *call) coalesce(typ vec.Type, args ...*term) *term {
	t := c.newTerm(typ, args...)
	t.build = func(v *Evaluator) step {
		candidates := v.steps(t.args)
		var out vec.Vector
		var taken, rest vec.Selection
		return func(rows vec.Selection) *vec.Vector {
			out.Reset(typ, v.batch.Rows)
			for i, candidate := range candidates {
				x := candidate(rows)
				if !x.HasNulls() || i == len(candidates)-1 {
					copyRows(&out, x, rows)
					break
				}
				taken, rest = split(rows, taken, rest, func(row int32) bool { return !x.Nulls[row] })
				copyRows(&out, x, taken)
				rows = rest
			}
			return &out
		}
	}
	return fold(t)
}

// split deals rows out to taken and rest, reusing them. rest may be rows.
func split(rows, taken, rest vec.Selection, takes func(row int32) bool) (vec.Selection, vec.Selection) {
	taken, rest = taken[:0], rest[:0]
	for _, row := range rows {
		if takes(row) {
			taken = append(taken, row)
		} else {
			rest = append(rest, row)
		}
	}
	return taken, rest
}

// share lets body use x many times while it is computed once.
func (c *call) share(x *term, body func(x *term) *term) *term {
	if len(x.args) == 0 {
		return body(x)
	}
	alias := &term{typ: x.typ, offset: x.offset, text: x.text}
	alias.build = func(v *Evaluator) step {
		value := v.shared[alias]
		return func(vec.Selection) *vec.Vector { return *value }
	}
	result := body(alias)
	if result == nil {
		return nil
	}
	t := c.newTerm(result.typ, x, result)
	t.build = func(v *Evaluator) step {
		var value *vec.Vector
		v.shared[alias] = &value
		compute, use := x.build(v), result.build(v)
		return func(rows vec.Selection) *vec.Vector {
			value = compute(rows)
			return use(rows)
		}
	}
	return t
}

func bindTry(c *call) *term {
	x := c.args[0]
	if x.typ == vec.Object {
		c.wantScalars(x)
		return nil
	}
	t := c.newTerm(x.typ, x)
	t.fallible, t.build = false, func(v *Evaluator) step {
		compute := x.build(v)
		var out vec.Vector
		return func(rows vec.Selection) *vec.Vector {
			before := len(v.failures)
			out.Reset(x.typ, v.batch.Rows)
			copyRows(&out, compute(rows), rows)
			for _, failure := range v.failures[before:] {
				out.SetNull(failure.Row)
			}
			v.failures = v.failures[:before]
			return &out
		}
	}
	return fold(t)
}

func bindError(c *call) *term {
	return fixed(try1(vec.Null, func(message string) (int64, error) { return 0, errors.New(strings.Clone(shorten(message))) }), vec.String)(c)
}
