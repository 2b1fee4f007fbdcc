package lower

import (
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
)

func (p *planner) scan(scan *bind.Scan) *stream {
	in := p.inputs[scan.Name]
	switch {
	case !p.Changes && in.Table != nil:
		changes("the table %q may change", "join it to a stream by its key, %s", in.Name, plan.Names(in.Table.Key))
	case in.Table != nil && in.Table.File != "":
		in.Rows = p.constant("reads the table "+in.Name, in.Table, in.Rows.Fields)
	case p.Changes && in.Changes != nil:
		var err error
		if in.Rows, err = in.Changes(); err != nil {
			panic(&bind.Fault{Offset: scan.At, Err: err})
		}
	}
	s := p.newStream(in.Rows)
	for i, column := range scan.Columns {
		field := in.Rows.Fields[i]
		s.put(column, field)
		if t, ok := in.Rows.Times[field.Canonical]; ok && !p.Finite {
			s.times[column] = t
		}
	}
	if in.Totals && !p.Changes {
		s.retime(&plan.Retime{Backwards: true})
		s.atEnd = true
	}
	return s
}

func (p *planner) once() *stream {
	if p.Changes {
		return p.newStream(p.constant("makes one row", nil, nil))
	}
	op := build.Once(p.keyed("", "once", &plan.Exchange{Edge: plan.Edge{Input: *p.anchor}}))
	return p.newStream(build.Rows{Stage: p.builder.Stage(p.Node, op)})
}

func (p *planner) unnest(u *bind.Unnest) *stream {
	s := p.relation(u.Input)
	s.reach(u)
	explode, gives := build.Explode(p.Columns[u.Column].Name, s.compile(u.Expr))
	s.expand(explode, gives, u.Column)
	return s
}

func (p *planner) union(u *bind.Union) *stream {
	var branches []*stream
	anyAtEnd := false
	for _, branch := range u.Branches {
		s := p.relation(branch)
		branches, anyAtEnd = append(branches, s), anyAtEnd || s.atEnd
	}
	var places []int
	for i, column := range u.Columns {
		if p.isNeeded(column) && p.Columns[column].Type != vec.Null {
			places = append(places, i)
		}
	}
	var inputs []build.Rows
	for b, s := range branches {
		if anyAtEnd {
			s.toEnd()
		}
		var fields []expr.Field
		for _, i := range places {
			fields = append(fields, s.field(u.Sources[b][i]))
		}
		s.input()
		inputs = append(inputs, build.Rows{Stage: s.rows.Stage, Stream: s.rows.Stream, Depth: s.rows.Depth, Fields: fields})
	}
	rows := p.builder.UnionInOrder(p.Node, inputs)
	united := p.newStream(rows)
	united.atEnd = anyAtEnd
	for n, i := range places {
		field := rows.Fields[n]
		field.Name = p.Columns[u.Columns[i]].Name
		united.put(u.Columns[i], field)
		t, known := branches[0].times[u.Sources[0][i]]
		for b, s := range branches[1:] {
			other, ok := s.times[u.Sources[b+1][i]]
			t, known = t.Or(other), known && ok
		}
		if known {
			united.times[u.Columns[i]] = t
		}
	}
	return united
}
