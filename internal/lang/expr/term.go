package expr

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/invariants"
)

// A term is a typed part of an expression. It is not changed once another term holds it.
type term struct {
	typ   vec.Type
	args  []*term
	build func(*Evaluator) step

	constant *vec.Vector // one row; nil if the value varies
	literal  bool        // text in quotes, which takes the type that its neighbours have
	digits   string      // of a float literal, which next to a decimal is read as one
	body     *term       // set instead of build: a lambda is not a value
	slots    []int       // read by this term itself
	fallible bool        // this term or one below it
	below    int         // how many terms are

	traits

	offset    int
	text      string
	canonical string
}

// Traits are what DuckDB's type of a term says, and Weir's does not. Only the call that makes a term gives it any.
type traits struct {
	isBytes   bool           // a string that may not be UTF-8
	wall      *term          // of a time without a zone: the instant at which UTC's clocks show it
	writtenIn *time.Location // of a time that was read without a zone: the zone that was assumed
}

func (t *term) appendSlots(slots []int) []int {
	for _, arg := range t.args {
		slots = arg.appendSlots(slots)
	}
	return append(slots, t.slots...)
}

// isKnown reports whether t is a constant other than null.
func (t *term) isKnown() bool { return t.constant != nil && !t.constant.IsNull(0) }

// standingFor returns t under the name of the term that it replaces.
func (t *term) standingFor(original *term) *term {
	named := *t
	named.offset, named.text, named.canonical = original.offset, original.text, original.canonical
	return &named
}

func fieldTerm(f Field) *term {
	return &term{typ: f.Type, slots: []int{f.Slot}, text: f.Name, canonical: f.Canonical, build: func(v *Evaluator) step {
		return func(vec.Selection) *vec.Vector { return v.batch.Columns[f.Slot] }
	}}
}

func nullTerm(typ vec.Type) *term {
	var null vec.Vector
	null.Reset(typ, 1)
	null.SetNull(0)
	return &term{typ: typ, constant: &null, build: func(v *Evaluator) step {
		var out vec.Vector
		return func(rows vec.Selection) *vec.Vector {
			out.Reset(typ, v.batch.Rows)
			for _, row := range rows {
				out.SetNull(row)
			}
			return &out
		}
	}}
}

// constantTerm is a column that is filled once, and again only for a larger batch. So constants cost
// nothing per batch, and no kernel needs a second loop for them.
func constantTerm[T scalar](typ vec.Type, value T) *term {
	fill := func(column *vec.Vector, rows int) {
		column.Reset(typ, rows)
		all := values[T](column)
		for i := range all {
			all[i] = value
		}
	}
	t := &term{typ: typ, constant: new(vec.Vector), build: func(v *Evaluator) step {
		out, filled := vec.Vector{Type: typ}, 0
		return func(vec.Selection) *vec.Vector {
			if v.batch.Rows > filled {
				filled = v.batch.Rows
				fill(&out, filled)
			}
			out.Reset(typ, v.batch.Rows)
			if invariants.Enabled { // Reset has scrambled the values
				fill(&out, v.batch.Rows)
			}
			return &out
		}
	}}
	fill(t.constant, 1)
	return t
}

// fold computes a term whose arguments are constant. One that fails is left as it is, because a
// condition may keep every row away from it.
func fold(t *term) *term {
	for _, arg := range t.args {
		if arg.constant == nil {
			return t
		}
	}
	var failures vec.Failures
	result := newEvaluator(t).Eval(&vec.Batch{Rows: 1}, vec.Selection{0}, &failures)
	switch {
	case len(failures) > 0:
		return t
	case result.IsNull(0):
		return nullTerm(t.typ).standingFor(t)
	case t.typ.IsList():
		return constantList(result).standingFor(t) // the evaluator that owns it is not used again
	case t.typ == vec.Float:
		return constantTerm(t.typ, result.Floats[0]).standingFor(t)
	case t.typ.InStrings():
		return constantTerm(t.typ, strings.Clone(result.Strings[0])).standingFor(t)
	}
	return constantTerm(t.typ, result.Ints[0]).standingFor(t)
}

// canonicalCall joins an operation and its arguments' normal forms. These are made from the syntax
// alone, so that a better optimiser cannot change them.
func canonicalCall(name string, args ...string) string {
	return boundCanonical(name + "(" + strings.Join(args, ",") + ")")
}

// boundCanonical replaces a long form by its hash. Otherwise fields that each use the one before
// twice would double in length at every step.
func boundCanonical(form string) string {
	const longest = 256
	if len(form) <= longest {
		return form
	}
	sum := sha256.Sum256([]byte(form))
	return "#" + hex.EncodeToString(sum[:])
}
