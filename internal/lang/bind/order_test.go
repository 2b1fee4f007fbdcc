package bind

import (
	"testing"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

func TestTablesThatKeysConnectAreNeverCrossJoined(t *testing.T) {
	catalog := Catalog{Find: func(name string, _ bool) (string, []expr.Field, error) {
		return name, []expr.Field{{Name: "x", Type: vec.Int}, {Name: "y", Type: vec.Int}}, nil
	}}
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
			if !hasKey(j.On, ColumnsOf(j.Sides[0]), ColumnsOf(j.Sides[1])) {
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
