package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/topology/internal/yamltree"
)

const maxLimit = 1_000_000_000

var directionPattern = regexp.MustCompile(`(?i)\s+(asc|desc)(\s+nulls\s+last)?\s*$`)

// An order is what a report's order, limit and per say.
type order struct {
	plan.Rank
	keys []plan.SortKey
	text []string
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
	o := &order{Rank: plan.Rank{Limit: r.count(body.get("limit"), "limit", 0, maxLimit)}}
	if per := body.get("per"); per != nil {
		o.Per, _ = r.keyFields(per, "per", &r.result)
		o.Per = slices.DeleteFunc(o.Per, func(f expr.Field) bool { return f.Slot < plan.FirstResultSlot })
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
	for _, field := range o.Per {
		r.report.Ranking, r.report.RankedBy = r.report.Ranking+"per "+field.Canonical+";", append(r.report.RankedBy, field.Name)
	}
	r.report.RankedBy = append(r.report.RankedBy, plan.RankField)
	rank := expr.Field{Name: plan.RankField, Type: vec.Int, Slot: r.newSlot(), Canonical: derived(plan.RankField, r.report.Ranking)}
	r.order, o.Slot, r.levels[rank.Slot], r.report.LaterFields = o, rank.Slot, len(r.trips)+1, append(r.report.LaterFields, rank)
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
	for _, ref := range from.refs(o.Per) {
		exchange.Order = append(exchange.Order, plan.SortKey{Expr: ref})
	}
	for _, key := range o.keys {
		from.stage.useAllOf(key.Expr)
		exchange.Order = append(exchange.Order, key)
	}
	// A group stays on one shard even as its columns change, so only by fields may spread a window.
	var spreading, others []expr.Field
	for _, field := range by {
		exchange.Order = append(exchange.Order, plan.SortKey{Expr: from.stage.ref(field)})
		if slices.Contains(o.Per, field) {
			spreading = append(spreading, field)
		} else {
			others = append(others, field)
		}
	}
	exchange.Key, exchange.Spread = from.refs(slices.Concat(spreading, others)), len(spreading)

	keyed := &plan.Keyed{From: []*plan.Exchange{exchange}, Operator: &o.Rank, Report: r.report, Identity: "rank " + r.report.Ranking, Text: "rank by " + strings.Join(o.text, ", ")}
	if o.Per != nil {
		keyed.Text += " per " + listNames(o.Per)
	}
	if o.Limit > 0 {
		keyed.Text += fmt.Sprint(", first ", o.Limit)
	}
	stage := r.addStage(n, keyed)
	at := stage.keepSlots(&from, &exchange.Edge, r.report.Slots)
	stage.Fields = append(stage.Fields, r.result.fields[r.result.index(plan.RankField)])
	stage.use(o.Slot)
	r.beginStream(n, &at)
	return at
}

// outputKey returns the fields of a result row's key.
func (r *reportLoader) outputKey() []expr.Field {
	key := r.report.KeyFields()
	if r.order == nil {
		return key
	}
	return slices.Concat(key[:len(key)-len(r.report.By)], r.order.Per, []expr.Field{{Name: plan.RankField, Type: vec.Int, Slot: r.order.Slot}})
}

// writeLiveRanks makes a ranked report that emits updates send those on to its ranks.
func writeLiveRanks(n *node) {
	if keyed, ok := n.stream.Input.Stage.Origin.(*plan.Keyed); ok && n.report.Updates {
		if rank, ok := keyed.Operator.(*plan.Rank); ok {
			rank.Updates, n.report.LiveRanks, keyed.Identity = n.stream, true, keyed.Identity+" live"
		}
	}
}
