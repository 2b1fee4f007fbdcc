package plan

import (
	"fmt"

	"github.com/weir/weir/internal/lang/expr"
)

// Parts say what a node's records have besides their values. The expressions read the written fields, and may be nil.
type Parts struct {
	Key       *expr.Expr // in place of the node's own; a stream has it in Stream.Key
	Headers   []Header
	Timestamp *expr.Expr

	// Original is for a stream that writes its source's records as they came, but for the parts above.
	Original bool
}

// A Header is one that a node's records get. A row for which it is null goes without.
type Header struct {
	Name string
	Expr *expr.Expr
}

// IsOriginal reports whether an output, which may be nil, has a source's own records and no rows of fields.
func (o *Output) IsOriginal() bool { return o != nil && o.Parts != nil && o.Parts.Original }

// Exprs lists the expressions, of which any may be nil. So may p.
func (p *Parts) Exprs() []*expr.Expr {
	if p == nil {
		return nil
	}
	exprs := []*expr.Expr{p.Key, p.Timestamp}
	for _, h := range p.Headers {
		exprs = append(exprs, h.Expr)
	}
	return exprs
}

// canonical is empty if the records have nothing of the kind. p may be nil.
func (p *Parts) canonical() (parts []string) {
	if p == nil {
		return nil
	}
	parts = []string{"parts", Canonical(p.Key), Canonical(p.Timestamp), fmt.Sprint(p.Original)}
	for _, h := range p.Headers {
		parts = append(parts, h.Name, h.Expr.Canonical())
	}
	return parts
}

// A ComputedTime is a source's event time as an expression over its fields.
type ComputedTime struct {
	Expr *expr.Expr
	Name string // of the field that also holds it; empty if none does
	Slot int
}
