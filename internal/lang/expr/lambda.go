package expr

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// A lambda's body is computed by an evaluator of its own, over a batch with a row for each element. The columns
// and outer parameters that it reads are repeated for those rows.

// A parameter is a name that a lambda's body can use. The checker's and the evaluator's have the innermost last.
type parameter struct {
	name                string
	typ                 vec.Type
	inAggregate, inOver bool
}

// lambda checks a lambda over the elements of list, and returns its body.
func (c *checker) lambda(n *syntax.Node, list *term) *term {
	if list == nil || (&call{checker: c, node: n, name: "a lambda"}).needList(list) == nil {
		return nil
	}
	outer, last := c.parameters, len(n.Args)-1
	for i, typ := range []vec.Type{list.typ.Item(), vec.Int} {
		p := parameter{typ: typ, inAggregate: c.inAggregate, inOver: c.inOver}
		if i < last {
			p.name = n.Args[i].Value
		}
		c.parameters = append(c.parameters, p)
	}
	body := c.check(n.Args[last])
	c.parameters = outer
	if body == nil {
		return nil
	}
	// It is no constant, so that nothing is folded over it, and it has no slots of its own to read.
	return &term{typ: body.typ, body: body, offset: body.offset, text: body.text, canonical: canonicalCall("lambda", body.canonical)}
}

func (c *checker) parameter(n *syntax.Node) *term {
	for i, p := range slices.Backward(c.parameters) {
		if p.name == n.Value && p.inAggregate == c.inAggregate && p.inOver == c.inOver {
			fromEnd := len(c.parameters) - i // which holds even if a planner puts this lambda inside another
			return &term{typ: p.typ, canonical: "parameter " + strconv.Itoa(fromEnd), build: func(v *Evaluator) step {
				return func(vec.Selection) *vec.Vector { return v.parameters[len(v.parameters)-fromEnd] }
			}}
		}
	}
	return c.fail(n.Start, "%s is a lambda's parameter, which an aggregate cannot read", shorten(n.Value))
}

func bindListTransform(c *call) *term {
	body := c.lambdaBody()
	if body == nil || !c.wantScalars(body) {
		return nil
	}
	return c.eachElement(body, body.typ, func(list rowList, _, results *vec.Vector, at int32) { list.addFrom(results, at) })
}

func bindListFilter(c *call) *term {
	body := c.lambdaBody()
	if body == nil {
		return nil
	}
	if body = c.need(body, vec.Bool); body == nil {
		return nil
	}
	return c.eachElement(body, c.args[0].typ.Item(), func(list rowList, elements, results *vec.Vector, at int32) {
		if !results.IsNull(at) && results.Ints[at] != 0 {
			list.addFrom(elements, at)
		}
	})
}

func (c *call) lambdaBody() *term {
	if c.args[1].body == nil {
		return c.fail(c.args[1].offset, "%s needs a lambda, such as lambda x: x > 0", c.name)
	}
	c.takesLambda = c.wantList()
	return c.args[1].body
}

// An adder adds to a row's list what one element gives.
type adder func(list rowList, elements, results *vec.Vector, at int32)

// eachElement computes body for every element of the first argument, and has add make the result. A row fails
// with its first element that does.
func (c *call) eachElement(body *term, item vec.Type, add adder) *term {
	t := c.newTerm(vec.List(item), c.args[0])
	t.slots, t.fallible, t.below = body.appendSlots(nil), true, t.below+1+body.below
	op := operation{result: t.typ, newKernel: func() kernel { return newLambdaRun(body, t.slots, add).fill }}
	t.build = func(v *Evaluator) step { return op.step(v, t) }
	if len(t.slots) > 0 || len(c.parameters) > 0 {
		return t
	}
	return fold(t)
}

// A lambdaRun is one evaluator's workspace for a lambda.
type lambdaRun struct {
	body                *term
	add                 adder
	evaluator           *Evaluator
	slots               []int
	batch               vec.Batch
	elements, positions vec.Vector
	outer               []vec.Vector // the parameters of the lambdas around it
	owners              []int32      // the row of each element
	all                 vec.Selection
	failures            vec.Failures
}

func newLambdaRun(body *term, slots []int, add adder) *lambdaRun {
	r := &lambdaRun{body: body, add: add, evaluator: newEvaluator(body), slots: slices.Compact(slices.Sorted(slices.Values(slots)))}
	for _, slot := range r.slots {
		r.batch.Columns = append(r.batch.Columns, make([]*vec.Vector, slot+1-len(r.batch.Columns))...)
		r.batch.Columns[slot] = new(vec.Vector)
	}
	return r
}

// maxLambdaBytes bounds the texts and lists that a lambda builds for one row, which grow with the square of a list's length.
const maxLambdaBytes = 64 << 20

var errLambdaTooLarge = fmt.Errorf("the lambda builds more than %d MiB", maxLambdaBytes>>20)

func (r *lambdaRun) fill(f *frame, rows vec.Selection) {
	results := r.eval(f, rows)
	switch half := len(rows) / 2; {
	case results != nil:
	case half == 0:
		f.fail(rows[0], errLambdaTooLarge)
		return
	default: // a run owns its results' strings, so each half needs one
		r.fill(f, rows[:half])
		newLambdaRun(r.body, r.slots, r.add).fill(f, rows[half:])
		return
	}
	at, failures := int32(0), r.failures
	for _, row := range rows {
		list := f.beginList()
		for ; int(at) < len(r.owners) && r.owners[at] == row; at++ {
			r.add(list, &r.elements, results, at)
		}
		f.endList(row, list)
		for ; len(failures) > 0 && failures[0].Row < at; failures = failures[1:] {
			f.out.SetNull(row)
			f.failures.Add(row, failures[0].Err)
		}
	}
}

// eval returns nil if the rows together pass maxLambdaBytes.
func (r *lambdaRun) eval(f *frame, rows vec.Selection) *vec.Vector {
	const bytesPerValue = 16
	list := f.args[0]
	r.elements.Reset(list.Type.Item(), 0)
	r.positions.Reset(vec.Int, 0)
	r.owners = r.owners[:0]
	for _, row := range rows {
		span := list.Spans[row]
		f.charge(int(span.End-span.Start) * bytesPerValue * (2 + len(r.slots) + len(f.parameters)))
		for at := span.Start; at < span.End; at++ {
			r.elements.Set(r.elements.AddRow(), list.Items, at)
			place := r.positions.AddRow()
			r.positions.Ints[place], r.owners = int64(at-span.Start)+1, append(r.owners, row)
		}
	}
	for _, slot := range r.slots {
		repeatRows(r.batch.Columns[slot], f.batch.Columns[slot], r.owners)
	}
	v := r.evaluator
	r.outer, v.parameters = vec.Resize(r.outer, len(f.parameters)), v.parameters[:0]
	for i, outer := range f.parameters {
		repeatRows(&r.outer[i], outer, r.owners)
		v.parameters = append(v.parameters, &r.outer[i])
	}
	v.parameters = append(v.parameters, &r.elements, &r.positions)
	r.batch.Rows, r.all, r.failures = len(r.owners), r.all.All(len(r.owners)), r.failures[:0]
	room := maxLambdaBytes
	results := v.EvalWithin(&room, &r.batch, r.all, &r.failures)
	if results != nil || len(f.parameters) > 0 { // an outer lambda must stop as well
		f.charge(maxLambdaBytes - room)
	}
	return results
}

// repeatRows fills dst with the given rows of src. Lists share their elements.
func repeatRows(dst, src *vec.Vector, rows []int32) {
	dst.Items = nil // or Reset would empty those that it shared last time
	dst.Reset(src.Type, len(rows))
	dst.Items = src.Items
	for i, row := range rows {
		if src.Type.IsList() && !src.IsNull(row) {
			dst.Spans[i] = src.Spans[row]
		} else {
			dst.Set(int32(i), src, row)
		}
	}
}
