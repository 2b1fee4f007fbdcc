package script

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/script/lua"
)

// apply gives a script rows whose field x has these counts, and returns a line for each row or failure.
func apply(t testing.TB, source string, takes, gives vec.Type, counts ...int64) string {
	program, fault := lua.Compile(source, Parameter)
	if fault != nil {
		t.Fatal(fault)
	}
	in, out := new(vec.Vector), plan.Expansion{Columns: []*vec.Vector{{}}}
	in.Reset(takes, len(counts))
	copy(in.Ints, counts)
	transform := New(program, []expr.Field{{Name: "x", Type: takes}}, []expr.Field{{Name: "x", Type: gives}})
	transform.Apply([]*vec.Vector{in}, nil, vec.Selection{}.All(len(counts)), &out)
	var lines []string
	for row := range out.Parents {
		lines = append(lines, string(format.NewRowWriter([]string{"x"}, time.UTC).Append(nil, out.Columns, int32(row))))
	}
	for _, failure := range out.Failures {
		lines = append(lines, failure.Err.Error())
	}
	return strings.Join(lines, " ")
}

func TestValues(t *testing.T) {
	cents := vec.Decimal(2)
	for _, c := range []struct {
		source       string
		takes, gives vec.Type
		want         string
	}{
		{`row.x = row.x + 2 return row`, vec.Int, vec.Int, `{"x":9007199254740995}`},
		{`return row`, cents, cents, `{"x":90071992547409.93}`},
		{`return row`, vec.Time, vec.Time, `{"x":"1970-04-15T05:59:59.254740993Z"}`},
		{`return {x = 1.005}, {x = -1.005}, {x = 3}`, vec.Int, cents, `{"x":1.01} {"x":-1.01} {"x":3.00}`},
		{`return {{x = 4 / 2}, {x = nil}}`, vec.Int, vec.Int, `{"x":2} {"x":null}`},
		{`row.x = nil return row`, vec.Int, vec.Int, `{"x":null}`},
		{`return {x = {"a", "b"}}, {x = {}}`, vec.Int, vec.List(vec.String), `{"x":["a","b"]} {"x":[]}`},
		{`return nil, false, {}`, vec.Int, vec.Int, ``},
		{`return {x = row.x / 1 + 2}`, vec.Int, vec.Int, `field "x": the number "9.007199254741e+15" cannot be of type int`},
		{`return row, {x = 0.5}`, vec.Int, vec.Int, `field "x": the number "0.5" cannot be of type int`},
		{`return {x = 1 / 0}`, vec.Int, vec.Float, `field "x": the number "inf" cannot be of type float`},
		{`return {x = 1e18}`, vec.Int, cents, `field "x": the number "1e+18" cannot be of type decimal(2)`},
		{`return {x = ("é"):sub(1, 1)}`, vec.Int, vec.String, `field "x": the text is not UTF-8; string.sub and patterns count bytes, and may cut a character`},
		{`row.y = 1 return row`, vec.Int, vec.Int, `it returned the field "y", which is not among the script's declared fields`},
		{`return true`, vec.Int, vec.Int, `it returned a boolean that is not a row; return a table of fields, a list of those, or nil`},
		{`local r, t = {x = ("x"):rep(1e6)}, {} for i = 1, 99 do t[i] = r end return t`, vec.Int, vec.String, `field "x": it returned more than 32 MiB for one row`},
		{`local r, t = {}, {} for i = 1, 5e4 do r[-i] = 1 r[-i] = nil t[i] = r end return t`, vec.Int, vec.Int, `it returned more than 32 MiB for one row`},
	} {
		if got := apply(t, c.source, c.takes, c.gives, 1<<53+1); got != c.want {
			t.Errorf("%s\ngot  %.200s\nwant %s", c.source, got, c.want)
		}
	}
}

func TestAFailureTakesOnlyItsRow(t *testing.T) {
	got := apply(t, `while row.x == 2 do end return row`, vec.Int, vec.Int, 1, 2, 3)
	if want := `{"x":1} {"x":3} line 1: this loop never ends: nothing in it changes its condition`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestABatchEndsAfterASlowRow(t *testing.T) {
	program, _ := lua.Compile(`for i = 1, math.huge do end return row`, Parameter)
	var out plan.Expansion
	taken := New(program, nil, nil).Apply(nil, nil, vec.Selection{}.All(2000), &out)
	if taken != 1 || len(out.Failures) != 1 || !strings.Contains(out.Failures[0].Err.Error(), "5000000 steps") {
		t.Errorf("took %d rows, with the failures %v", taken, out.Failures)
	}
}

func BenchmarkRows(b *testing.B) {
	program, _ := lua.Compile(`if row.x % 2 == 0 then row.x = row.x * 3 + 1 end return row`, Parameter)
	fields, in := []expr.Field{{Name: "x", Type: vec.Int}}, new(vec.Vector)
	in.Reset(vec.Int, 1000)
	transform, rows, out := New(program, fields, fields), vec.Selection{}.All(1000), plan.Expansion{Columns: []*vec.Vector{{}}}
	b.ReportAllocs()
	for b.Loop() {
		out.Parents = out.Parents[:0]
		transform.Apply([]*vec.Vector{in}, nil, rows, &out)
	}
}
