package expr_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

const failed = "!"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rowScope has the fields of testdata/rows.json.
func rowScope() expr.Scope {
	scope := expr.Scope{Zone: must(time.LoadLocation("America/New_York"))}
	types := []vec.Type{
		vec.Int, vec.Int, vec.Float, vec.Float, vec.String, vec.String, vec.String, vec.Bool, vec.Bool, vec.Time,
		vec.List(vec.String), vec.List(vec.Int), vec.Decimal(2), vec.Decimal(3), vec.Date, vec.Time, vec.JSON,
	}
	for slot, name := range strings.Fields("i j x y s t n p q ts l k d e dt tu doc") {
		scope.Fields = append(scope.Fields, expr.Field{Name: name, Type: types[slot], Slot: slot, Canonical: "$" + name})
	}
	return scope
}

type row map[string]json.RawMessage

func decode[T any](text []byte) (value T) {
	return *must(&value, json.Unmarshal(text, &value))
}

func testRows() []row { return decode[[]row](must(os.ReadFile("testdata/rows.json"))) }

// batchOf leaves a misleading value under each null, as a reused vector would.
func batchOf(rows ...row) *vec.Batch {
	batch := &vec.Batch{Rows: len(rows)}
	for _, field := range rowScope().Fields {
		column := new(vec.Vector)
		column.Reset(field.Type, len(rows))
		for i, r := range rows {
			setCell(column, int32(i), r[field.Name])
		}
		batch.Columns = append(batch.Columns, column)
	}
	return batch
}

func setCell(column *vec.Vector, i int32, cell json.RawMessage) {
	if cell == nil || string(cell) == "null" {
		column.SetNull(i)
		cell = []byte(map[vec.Type]string{
			vec.Int: "7", vec.Float: "1e308", vec.String: `"hello"`, vec.Bool: strconv.FormatBool(i%2 == 0), vec.Time: `"2262-04-11T00:00:00Z"`,
			vec.List(vec.String): `["x"]`, vec.List(vec.Int): "[7]", vec.Decimal(2): `"9.99"`, vec.Decimal(3): `"9.990"`,
			vec.Date: `"2001-02-03"`, vec.JSON: `"{"`,
		}[column.Type])
	}
	switch typ := column.Type; {
	case typ == vec.Int:
		column.Ints[i] = decode[int64](cell)
	case typ == vec.Float:
		column.Floats[i] = decode[float64](cell)
	case typ == vec.Date:
		column.Ints[i] = must(calendar.ParseDate(decode[string](cell)))
	case typ.InStrings():
		column.Strings[i] = decode[string](cell)
	case typ == vec.Time:
		column.Ints[i] = decode[time.Time](cell).UnixNano()
	case typ.IsDecimal():
		column.Ints[i] = must(strconv.ParseInt(strings.Replace(decode[string](cell), ".", "", 1), 10, 64))
	case typ.IsList():
		start := int32(column.Items.Len())
		for _, item := range decode[[]json.RawMessage](cell) {
			setCell(column.Items, column.Items.AddRow(), item)
		}
		column.Spans[i] = vec.Span{Start: start, End: int32(column.Items.Len())}
	default:
		column.Ints[i] = map[bool]int64{true: 1}[decode[bool](cell)]
	}
}

func compile(t testing.TB, text string, scope expr.Scope) *expr.Expr {
	t.Helper()
	e, errs := expr.Compile(text, scope)
	if errs != nil {
		t.Fatalf("%s: %v", text, errs)
	}
	return e
}

// show writes a result as duckdb.tsv does: in JSON, with a time as microseconds.
func show(v *vec.Vector, i int32, failures vec.Failures) string {
	switch {
	case v.IsNull(i) && slices.ContainsFunc(failures, func(f vec.Failure) bool { return f.Row == i }):
		return failed
	case v.IsNull(i):
		return "null"
	case v.Type == vec.Date:
		return strconv.Quote(calendar.Day(v.Ints[i]).Format(time.DateOnly))
	case v.Type == vec.Interval:
		return strconv.Quote(string(calendar.DecodeInterval(v.Strings[i]).Append(nil)))
	case v.Type.InStrings():
		return string(must(json.Marshal(v.Strings[i])))
	case v.Type == vec.Float:
		return fmt.Sprint(v.Floats[i])
	case v.Type == vec.Time:
		return fmt.Sprint(v.Ints[i] / 1000)
	case v.Type.IsDecimal():
		return string(vec.AppendDecimal(nil, v.Ints[i], v.Type.Scale()))
	case v.Type.IsList():
		var items []string
		for at := v.Spans[i].Start; at < v.Spans[i].End; at++ {
			items = append(items, show(v.Items, at, nil))
		}
		return "[" + strings.Join(items, ",") + "]"
	case v.Type == vec.Bool:
		return []string{"false", "true"}[v.Ints[i]]
	}
	return fmt.Sprint(v.Ints[i])
}

func same(typ vec.Type, got, want string) bool {
	switch {
	case got == failed || want == failed || got == "null" || want == "null":
	case typ.IsList():
		return slices.EqualFunc(decode[[]json.RawMessage]([]byte(got)), decode[[]json.RawMessage]([]byte(want)),
			func(a, b json.RawMessage) bool { return same(typ.Item(), string(a), string(b)) })
	case typ.InStrings():
		return decode[string]([]byte(got)) == decode[string]([]byte(want))
	case typ == vec.Float: // libraries differ in the last bit of a logarithm
		a, b := decode[float64]([]byte(got)), decode[float64]([]byte(want))
		return math.Abs(a-b) <= 1e-15*math.Abs(b)
	}
	return got == want
}

// goldenCases returns the cells of each case: expression, type and results.
func goldenCases() (cases [][]string) {
	for line := range strings.Lines(string(must(os.ReadFile("testdata/duckdb.tsv")))) {
		if line[0] != '#' {
			cases = append(cases, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
		}
	}
	return cases
}

// One evaluator meets every row, and then batches of other sizes, orders and selections: nothing
// may leak from one to the next.
func TestResultsAreDuckDBs(t *testing.T) {
	type round struct {
		origins   []int
		batch     *vec.Batch
		selection vec.Selection
	}
	rows, random := testRows(), rand.New(rand.NewPCG(1, 2))
	var rounds []round
	for n, size := range []int{len(rows), 1, 0, 40, 2, 3, 100, 1, 1, 5} {
		var r round
		var picked []row
		for i := range size {
			origin := i
			if n > 0 {
				origin = random.IntN(len(rows))
			}
			r.origins, picked = append(r.origins, origin), append(picked, rows[origin])
			if n == 0 || random.IntN(4) > 0 {
				r.selection = append(r.selection, int32(i))
			}
		}
		r.batch = batchOf(picked...)
		rounds = append(rounds, r)
	}

	for _, cells := range goldenCases() {
		text, typ, answers := cells[0], cells[1], cells[2:]
		t.Run(text, func(t *testing.T) {
			e := compile(t, text, rowScope())
			evaluator := e.Evaluator()
			for _, r := range rounds {
				// Columns that Slots does not list must not be read.
				batch := &vec.Batch{Rows: r.batch.Rows, Columns: make([]*vec.Vector, len(r.batch.Columns))}
				for _, slot := range e.Slots() {
					batch.Columns[slot] = r.batch.Columns[slot]
				}
				var failures vec.Failures
				result := evaluator.Eval(batch, r.selection, &failures)
				if typ != "any" && e.Type().String() != typ || result.Type != e.Type() {
					t.Fatalf("the type is %s and the result's %s, want %s", e.Type(), result.Type, typ)
				}
				wantFailures := 0
				for _, i := range r.selection {
					got, want := show(result, i, failures), answers[r.origins[i]%len(answers)]
					if !same(e.Type(), got, want) {
						t.Fatalf("row %d of rows.json: got %s, want %s", r.origins[i], got, want)
					}
					if want == failed {
						wantFailures++
					}
				}
				if len(failures) != wantFailures || wantFailures > 0 && !e.Fallible() {
					t.Fatalf("failures %v, want %d; Fallible is %t", failures, wantFailures, e.Fallible())
				}
			}
		})
	}
}
