package bind

import (
	"testing"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

var catalog = Catalog{Find: func(name string) (Node, error) {
	fields := []expr.Field{{Name: "x", Type: vec.Int}, {Name: "y", Type: vec.Int}}
	return Node{name, fields, fields[:1]}, nil
}}

func TestJoinsOnAKeyComeBeforeThoseOfManyToMany(t *testing.T) {
	changing := catalog
	changing.Changing = true
	q, fault := Bind("from a, b, c, d where a.y = b.y and c.y = a.x and b.x = c.x and d.x = a.y", changing)
	if fault != nil {
		t.Fatal(fault)
	}
	var all innerJoins
	all.add(q.Root)
	order := ""
	for _, table := range all.tables {
		order += table.(*Scan).Name
	}
	if order != "adcb" {
		t.Errorf("the order is %s", order)
	}
}

func TestTablesThatKeysConnectAreNeverCrossJoined(t *testing.T) {
	for _, sql := range []string{
		"from a, b, c where a.x = c.x and b.y = c.y",
		"from a, b, c, d where d.x = a.x and b.x = c.x and c.y = d.y and a.y < b.y",
		"from a, b, c where (a.x = c.x and a.y = 1 or a.x = c.x and c.y = 2) and c.y = b.y + 1",
	} {
		q, fault := Bind(sql, catalog)
		if fault != nil {
			t.Fatal(fault)
		}
		var all innerJoins
		all.add(q.Root)
		for _, j := range all.joins {
			if len(equated(j.On, ColumnsOf(j.Sides[0]), ColumnsOf(j.Sides[1]))) == 0 {
				t.Errorf("%s has a join without a key", sql)
			}
			for _, c := range j.On {
				if !ColumnsOf(j).Covers(c) {
					t.Errorf("%s tests %s too soon", sql, q.TextOf(c))
				}
			}
		}
		if len(all.joins) < 2 {
			t.Errorf("%s has %d joins", sql, len(all.joins))
		}
	}
}

func TestWhereNarrowsAnOuterJoin(t *testing.T) {
	for sql, want := range map[string]JoinKind{
		"from a left join b on a.x = b.x where b.y between a.y and a.y + 1": Inner,
		"from a left join b on a.x = b.x where b.y is not null":             Inner,
		"from a full join b on a.x = b.x where a.y + 1 > 0":                 Left,
		"from a full join b on a.x = b.x where b.y <> 0":                    Right,
		"from a full join b on a.x = b.x where a.y < b.y":                   Inner,
		"from a left join b on a.x = b.x where a.y > 0":                     Left,
		"from a left join b on a.x = b.x where b.y is null":                 Left,
		"from a left join b on a.x = b.x where coalesce(b.y, 0) = 0":        Left,
		"from a left join b on a.x = b.x where b.y > 0 or a.y > 0":          Left,
	} {
		q, fault := Bind(sql, catalog)
		if fault != nil {
			t.Fatal(fault)
		}
		r := q.Root
		if f, ok := r.(*Filter); ok {
			r = f.Input
		}
		if got := r.(*Join).Kind; got != want {
			t.Errorf("%s is a %s join, not a %s one", sql, got, want)
		}
	}
}
