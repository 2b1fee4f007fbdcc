package syntax

import "slices"

// maxGroupingSets is what a cube of eight columns has.
const maxGroupingSets = 256

func (p *parser) grouping(s *Select) {
	if p.at("all") {
		s.Group = []*Node{p.leaf(Star)}
		return
	}
	sets, plain := [][]int{{}}, true
	for more := true; more; more = p.moreItems() {
		start := p.next().start
		plain = plain && !p.at("rollup", "(") && !p.at("cube", "(") && !p.at("grouping", "sets")
		var product [][]int
		for _, next := range p.groupingElement(s) {
			for _, set := range sets {
				product = append(product, slices.Concat(set, next))
			}
			if len(product) > maxGroupingSets {
				p.fail(start, "a query may have at most %d grouping sets", maxGroupingSets)
				return
			}
		}
		sets = product
	}
	if !plain {
		s.GroupingSets = sets
	}
	if s.Group == nil { // "group by ()" still groups
		s.Group = []*Node{}
	}
}

// groupingElement returns the sets that one item of group by stands for.
func (p *parser) groupingElement(s *Select) (sets [][]int) {
	kind := p.next().value
	switch {
	case p.accept("grouping", "sets", "("):
		for more := true; more; more = p.accept(",") {
			sets = append(sets, *nested(p, func() *[][]int { return new(p.groupingElement(s)) })...)
		}
	case p.accept("rollup", "("), p.accept("cube", "("):
		sets = [][]int{{}}
		for more := true; more && len(sets) <= maxGroupingSets; more = p.accept(",") {
			columns, extended := p.groupingColumns(s), sets
			if kind == "rollup" {
				extended = sets[len(sets)-1:]
			}
			for _, set := range extended {
				sets = append(sets, slices.Concat(set, columns))
			}
		}
		if len(sets) > maxGroupingSets {
			return sets
		}
	default:
		return [][]int{p.groupingColumns(s)}
	}
	p.expect(")")
	return sets
}

// groupingColumns parses an expression, or any number of them in parentheses.
func (p *parser) groupingColumns(s *Select) (places []int) {
	if p.accept("(", ")") {
		return []int{}
	}
	columns := []*Node{p.expression()}
	if columns[0].Kind == Operator && columns[0].Value == "row" {
		columns = columns[0].Args
	}
	for _, column := range columns {
		places, s.Group = append(places, len(s.Group)), append(s.Group, column)
	}
	return places
}
