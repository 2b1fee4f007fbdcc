package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

const maxLimit = 1_000_000_000

var directionPattern = regexp.MustCompile(`(?i)\s+(asc|desc)(\s+nulls\s+last)?\s*$`)

// An order is what a report's order, limit and per say.
type order struct {
	per   []expr.Field
	limit int
	slot  int
	keys  []plan.SortKey
	text  []string
}

func (r *reportLoader) loadOrder(body object) {
	v := body.get("order")
	if v == nil {
		for _, key := range []string{"limit", "per"} {
			if body.get(key) != nil && !body.hasStrayKeys {
				r.Errorf(body.get(key), "%s needs an order, such as \"order: calls desc\"", key)
			}
		}
		return
	}
	if r.report.Window.Session {
		r.Errorf(v, "order ranks the groups of one window, but each session is a window of its own; rank them in a report that reads this one")
	}
	if r.result.Has(plan.RankField) {
		r.Errorf(v, "order adds the field rank, and by has one of that name; give it another, as in by: {old_rank: rank}")
	}
	o := &order{limit: r.count(body.get("limit"), "limit", 0, maxLimit)}
	if per := body.get("per"); per != nil {
		o.per, _ = r.keyFields(per, "per", &r.result)
		o.per = slices.DeleteFunc(o.per, func(f expr.Field) bool { return f.Slot < plan.FirstResultSlot })
	}
	for _, item := range r.sortItems(v) {
		written, descending := item.Text, false
		if match := directionPattern.FindStringSubmatch(written); match != nil {
			item.Text, descending = strings.TrimSuffix(written, match[0]), strings.EqualFold(match[1], "desc")
		}
		if e := r.overResult(item, site{what: "order"}); e != nil && r.canBeKey(item, e.Type(), "order") {
			o.keys, o.text = append(o.keys, plan.SortKey{Expr: e, Descending: descending}), append(o.text, strings.TrimSpace(written))
			r.report.Ranking += fmt.Sprint(e.Canonical(), " ", descending, ";")
		}
	}
	for _, field := range o.per {
		r.report.Ranking, r.report.RankedBy = r.report.Ranking+"per "+field.Canonical+";", append(r.report.RankedBy, field.Name)
	}
	r.report.RankedBy = append(r.report.RankedBy, plan.RankField)
	rank := expr.Field{Name: plan.RankField, Type: vec.Int, Slot: r.newSlot(), Canonical: build.Derived(plan.RankField, r.report.Ranking)}
	r.order, o.slot, r.levels[rank.Slot], r.report.LaterFields = o, rank.Slot, len(r.passes)+1, append(r.report.LaterFields, rank)
	r.result.put(rank)
}

// sortItems returns a copy of each item of a list, or of each part of a text between its outermost commas.
func (r *reportLoader) sortItems(v *value) (items []*value) {
	if v.Kind == yamltree.List && r.isFilled(v, yamltree.List, "order") {
		for _, item := range v.Items {
			items = append(items, new(*item))
		}
	}
	if v.Kind == yamltree.List {
		return items
	}
	text, ok := r.text(v, "order")
	depth, quote, start := 0, rune(0), 0
	for i, c := range text + "," {
		switch {
		case !ok:
		case i == len(text) || c == ',' && depth == 0 && quote == 0:
			item := *v
			item.Text, item.Quote = text[start:i], 0
			items, start = append(items, &item), i+1
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		}
	}
	return items
}

func (r *reportLoader) rank(n *node, from rows) rows {
	o, by := r.order, r.byFields()
	exchange := &plan.Exchange{ByWindow: true}
	for _, ref := range build.Refs(o.per) {
		exchange.Order = append(exchange.Order, plan.SortKey{Expr: ref})
	}
	exchange.Order = append(exchange.Order, o.keys...)
	// A group stays on one shard even as its columns change, so only by fields may spread a window.
	var spreading, others []expr.Field
	for _, field := range by {
		exchange.Order = append(exchange.Order, plan.SortKey{Expr: expr.Ref(field)})
		if slices.Contains(o.per, field) {
			spreading = append(spreading, field)
		} else {
			others = append(others, field)
		}
	}
	exchange.Key, exchange.Spread = build.Refs(slices.Concat(spreading, others)), len(spreading)

	keyed := plan.Keyed{From: []*plan.Exchange{exchange}, Report: r.report, Identity: "rank " + r.report.Ranking, Text: "rank by " + strings.Join(o.text, ", ")}
	if o.per != nil {
		keyed.Text += " per " + plan.Names(o.per)
	}
	if o.limit > 0 {
		keyed.Text += fmt.Sprint(", first ", o.limit)
	}
	n.ranks = build.Rank(keyed, o.per, o.limit, o.slot)
	at := from.then(r.CarryInPlace(n.name, n.ranks, from.Rows, &exchange.Edge, r.report.Slots))
	at.Stage.Fields = append(at.Stage.Fields, r.result.Fields[r.result.Index(plan.RankField)])
	r.Begin(n.name, &at.Rows)
	return at
}

// outputKey returns the fields of a result row's key.
func (r *reportLoader) outputKey() []expr.Field {
	key := r.report.KeyFields()
	if r.order == nil {
		return key
	}
	return slices.Concat(key[:len(key)-len(r.report.By)], r.order.per, []expr.Field{{Name: plan.RankField, Type: vec.Int, Slot: r.order.slot}})
}
