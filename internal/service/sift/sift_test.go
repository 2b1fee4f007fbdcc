package sift

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
)

func pageOf(q Question, sieves int, rows []string) (texts []string, before int64, p Page) {
	for part := range sieves {
		s := NewSieve(&q)
		for i := part; i < len(rows); i += sieves {
			s.Add(Row{Key: fmt.Appendf(nil, "%06d", i), JSON: []byte(rows[i])})
		}
		q.Merge(&p, s.Page())
	}
	p.Rows, before = q.InOrder(p)
	for _, row := range p.Rows {
		texts = append(texts, string(row.JSON))
	}
	return texts, before, p
}

func TestPagesAddUpToTheSortedRows(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var rows []string
		var numbers, kept []int
		for i := range 1 + random.IntN(200) {
			n := random.IntN(40) - 20
			rows, numbers = append(rows, fmt.Sprintf(`{"id":%d,"n":%d}`, i, n)), append(numbers, n)
			if n >= -5 {
				kept = append(kept, i)
			}
		}
		slices.SortStableFunc(kept, func(a, b int) int { return cmp.Compare(numbers[b], numbers[a]) })
		var want []string
		for _, i := range kept {
			want = append(want, rows[i])
		}
		n := Field{"n", Number}
		q := Question{Filters: []Filter{{n, AtLeast, "-5"}}, Order: []Order{{n, true}}, Limit: 1 + random.IntN(20)}
		for at := 0; at < len(want); at += q.Limit {
			got, before, p := pageOf(q, 1+random.IntN(4), rows)
			if !slices.Equal(got, want[at:min(at+q.Limit, len(want))]) || before != int64(at) || p.Matched != int64(len(want)) || p.Total != int64(len(rows)) {
				t.Fatalf("seed %d: from row %d: %q after %d of %d", seed, at, got, before, p.Matched)
			}
			back := q
			back.Cursor, back.Backward = p.Rows[0].Key, true
			if got, before, _ := pageOf(back, 3, rows); !slices.Equal(got, want[max(at-q.Limit, 0):at]) || before != int64(max(at-q.Limit, 0)) {
				t.Fatalf("seed %d: back from row %d: %q after %d", seed, at, got, before)
			}
			q.Cursor = p.Rows[len(p.Rows)-1].Key
		}
	}
}

func TestValuesCompareAsWhatTheyAre(t *testing.T) {
	oslo := time.FixedZone("", 3600)
	for _, c := range []struct {
		kind      Kind
		op        Op
		value     string
		ascending string
		passing   string
	}{
		{Number, Equal, "9223372036854775806", `-1e+21 -0.5 2 10 9223372036854775806 9223372036854775807 null`, `9223372036854775806`},
		{Number, Less, "+.30000000000000005", `0.3 0.30000000000000004 123456789012.000001 123456789012.000002`, `0.3 0.30000000000000004`},
		{Number, Equal, "-.5", `-0.50 0.5`, `-0.50`},
		{Time, AtLeast, "2025-10-26 02:10", `"2025-10-26T02:30:00+02:00" "2025-10-26T02:10:00+01:00" "2025-10-26T02:10:00.5+01:00"`, `"2025-10-26T02:10:00+01:00" "2025-10-26T02:10:00.5+01:00"`},
		{Text, NotEqual, `a"`, `"" "a" "a\"" "ab" null`, `"" "a" "ab" null`},
		{Text, Contains, "É", `"café" "tea" null`, `"café"`},
		{Text, Equal, "true", `false true`, `true`},
		{Text, IsNull, "", `"null" null`, `null`},
	} {
		asRows := func(values string) (rows []string) {
			for value := range strings.FieldsSeq(values) {
				rows = append(rows, `{"v":`+value+`}`)
			}
			return rows
		}
		field, backward := Field{"v", c.kind}, asRows(c.ascending)
		slices.Reverse(backward)
		if got, _, _ := pageOf(Question{Order: []Order{{field, false}}, Limit: 9}, 1, backward); !slices.Equal(got, asRows(c.ascending)) {
			t.Errorf("sorted as %s, want %s", got, c.ascending)
		}
		filter, err := NewFilter(field, c.op, c.value, oslo)
		if got, _, _ := pageOf(Question{Filters: []Filter{filter}, Limit: 9}, 1, asRows(c.ascending)); err != nil || !slices.Equal(got, asRows(c.passing)) {
			t.Errorf("%s %s keeps %s, want %s (%v)", c.op, c.value, got, c.passing, err)
		}
	}
	if _, err := NewFilter(Field{"n", Number}, Equal, "1,5", oslo); err == nil {
		t.Error("1,5 was taken for a number")
	}
}

func TestSearchLooksAtValuesAndNotAtNames(t *testing.T) {
	got, _, _ := pageOf(Question{Text: "ITEM", Limit: 9}, 1, []string{`{"item":"pear"}`, `{"item":"an Item"}`, `{"item":null,"tags":["item"]}`})
	if len(got) != 2 || got[0] != `{"item":"an Item"}` {
		t.Errorf("found %q", got)
	}
}

func TestLargeRowsMakeAShortPageWithoutAGap(t *testing.T) {
	rows := slices.Repeat([]string{`{"v":"` + strings.Repeat("x", maxPageBytes/3) + `"}`, `{}`}, 4)
	got, _, p := pageOf(Question{Limit: 8}, 2, rows)
	if !slices.Equal(got, rows[:len(got)]) || len(got) < 3 || len(got) > 4 || p.Matched != 8 {
		t.Errorf("%d rows of %d", len(got), p.Matched)
	}
}

func TestRowsThatAreSkippedByTheirColumnsChangeNoPage(t *testing.T) {
	const rows = 300
	for _, typ := range []vec.Type{vec.Int, vec.Float, vec.Decimal(2), vec.Decimal(18), vec.String, vec.Time} {
		random, v := rand.New(rand.NewPCG(uint64(typ), 0)), new(vec.Vector)
		v.Reset(typ, rows)
		for row := range int32(rows) {
			switch n := (random.Int64N(41)-20)<<[]int{0, 0, 30, 57}[random.IntN(4)] + random.Int64N(2); {
			case row%17 == 0:
				v.SetNull(row)
			case typ == vec.Float:
				v.Floats[row] = float64(n) / 7
			case typ == vec.String:
				v.Strings[row] = fmt.Sprint("é\"", n)
			default:
				v.Ints[row] = n
			}
		}
		writer, skipped := format.NewRowWriter([]string{"v"}, time.FixedZone("", 3600)), 0
		for _, descending := range []bool{false, true} {
			q := Question{Order: []Order{{NewField("v", typ), descending}}, Limit: 7}
			for range rows / q.Limit {
				plain, skipping := NewSieve(&q), NewSieve(&q)
				for row := range int32(rows) {
					r := Row{Key: fmt.Appendf(nil, "%03d", row), JSON: writer.Append(nil, []*vec.Vector{v}, row)}
					if plain.Add(r); skipping.Skips(r.Key, func(string) *vec.Vector { return v }, row) {
						skipped++
					} else {
						skipping.Add(r)
					}
				}
				want := plain.Page()
				if got := skipping.Page(); !reflect.DeepEqual(got, want) {
					t.Fatalf("%s: the page is\n%+v, want\n%+v", typ, got, want)
				}
				q.Cursor = want.Rows[q.Limit-1].Key
			}
		}
		if skipped == 0 {
			t.Errorf("%s: no row was skipped", typ)
		}
	}
}
