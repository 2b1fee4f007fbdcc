package processors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/processors/operator"
)

// query reads a node's rows two at a time, from the shards that the query names. It has no rows if one is catching up.
func (r *rig) query(node string, wanted map[string]*string) (rows []string, asked int, catchingUp bool) {
	r.Helper()
	q, err := r.senders.NewQuery(node, wanted)
	r.check(err)
	for shard := range int32(r.shards) {
		if one, only := q.Shard(); only && one != shard {
			continue
		}
		asked++
		snapshot, err := r.store.Snapshot(shard)
		r.check(err)
		for page := (operator.Page{Next: []byte{}}); page.Next != nil; {
			page, err = q.Run(snapshot, operator.Search{From: page.Next, Limit: 2})
			r.check(err)
			for _, found := range page.Rows {
				rows = append(rows, string(found.Row))
			}
			catchingUp = catchingUp || page.CatchingUp
		}
		r.check(snapshot.Close())
	}
	if slices.Sort(rows); catchingUp {
		rows = nil
	}
	return rows, asked, catchingUp
}

// checkQueries compares what a changing node answers with what it has written, and looks some rows up by their keys.
func (r *rig) checkQueries(node string, written []string) {
	r.Helper()
	rows, _, catchingUp := r.query(node, nil)
	if want := slices.Sorted(slices.Values(written)); catchingUp || !slices.Equal(rows, want) {
		r.Fatalf("%s answers %q (catching up: %v), and has written %q", node, rows, catchingUp, want)
	}
	stage, held := operator.Holder(r.job, node)
	for _, row := range rows[:min(len(rows), 3)] {
		wanted, cells := map[string]*string{}, gjson.Parse(row).Map()
		for _, field := range held.Key {
			if cell := cells[field.Name]; cell.Type == gjson.Null {
				wanted[field.Name] = nil
			} else if cell.Type == gjson.String {
				wanted[field.Name] = &cell.Str
			} else if !field.Type.IsList() {
				wanted[field.Name] = &cell.Raw
			}
		}
		found, asked, _ := r.query(node, wanted)
		if !slices.Contains(found, row) || stage.TakesChanges() && len(wanted) == len(held.Key) && asked != 1 {
			r.Fatalf("looking for %s by its key finds %q on %d shards", row, found, asked)
		}
	}
}

const changingShop = `
name: t
sources:
  orders: {format: csv, fields: {id: int, shop: string, n: int, note: string}, changes: upsert, key: [id]}
reports:
  by_shop: {from: orders, by: [shop], columns: {sold: sum(n)}}
streams:
  large: {from: orders, steps: [{filter: n > 2}, {select: [id, n]}]}
alerts:
  busy: {from: by_shop, when: sold > 4, to: none}
views:
  shops: select shop from orders
`

func (r *rig) expectAnswer(node, filter string, shards int, want ...string) {
	r.Helper()
	wanted := map[string]*string{}
	if name, value, found := strings.Cut(filter, "="); found {
		wanted[name] = &value
	}
	rows, asked, catchingUp := r.query(node, wanted)
	for i, row := range rows {
		rows[i] = terse([]byte(row))
	}
	if catchingUp || asked != shards || !slices.Equal(rows, want) {
		r.Errorf("%s?%s: %q from %d shards (catching up: %v), want %q from %d", node, filter, rows, asked, catchingUp, want, shards)
	}
}

func TestChangingNodesAnswerQueries(t *testing.T) {
	r := openRig(t, setup{shards: 3}, parse(t, changingShop))
	r.read(0, "1=>1,a,1,x", "2=>2,a,2,y", "3=>3,b,3,z", "4=>4,c,4,", "2=>2,a,5,w", "4=>")
	r.settle(ample)
	r.expectAnswer("orders", "", 3, "id:1 shop:a n:1 note:x", "id:2 shop:a n:5 note:w", "id:3 shop:b n:3 note:z")
	r.expectAnswer("orders", "id=2", 1, "id:2 shop:a n:5 note:w")
	r.expectAnswer("orders", "id=4", 1)
	r.expectAnswer("large", "id=3", 1, "id:3 n:3")
	r.expectAnswer("by_shop", "", 3, "shop:a sold:6", "shop:b sold:3")
	r.expectAnswer("by_shop", "shop=b", 1, "shop:b sold:3")
	r.expectAnswer("shops", "shop=a", 1, "shop:a", "shop:a")
	r.expectAnswer("busy", "", 3, "shop:a sold:6")
	if _, err := r.senders.NewQuery("orders", map[string]*string{"shop": nil}); err == nil || !strings.Contains(err.Error(), "not in the key of orders: [id]") {
		t.Errorf("a filter on a field that is no key: %v", err)
	}
}

func TestANewViewAnswersOnlyOnceItHasCaughtUp(t *testing.T) {
	r := openRig(t, setup{shards: 2}, parse(t, changingShop))
	for id := range 40 {
		r.read(0, fmt.Sprintf("%d=>%[1]d,a,1,", id))
	}
	r.settle(ample)
	r.restartAs(parse(t, changingShop+"  total: select count(*) as n from orders"))
	waited := 0
	for commits := 0; commits == 0 || r.busy(); commits++ {
		r.commit(1)
		if rows, _, catchingUp := r.query("total", nil); catchingUp {
			waited++
		} else if !slices.Equal(rows, []string{`{"n":40}`}) {
			t.Fatalf("on the way it answers %q", rows)
		}
	}
	if r.expectAnswer("total", "", 1, "n:40"); waited < 10 {
		t.Errorf("it was catching up for only %d commits", waited)
	}
}

func TestAnAlertListsTheGroupsThatFire(t *testing.T) {
	const job = source + `
reports:
  sums: {from: in, by: [k], window: 1m, columns: {total: sum(n)}}
alerts:
  high: {from: sums, when: total > 5, remember: 2m, to: none}
`
	r := openRig(t, setup{shards: 2, resharded: true}, parse(t, job))
	expect := func(second int, want ...string) {
		t.Helper()
		r.both(second)
		r.settle(ample)
		r.expectAnswer("high", "", r.shards, want...)
	}
	r.read(0, "1,a,9", "2,b,7", "3,c,1")
	expect(66, "00:00 k:a total:9", "00:00 k:b total:7")
	r.expectAnswer("high", "k=b", r.shards, "00:00 k:b total:7")
	r.read(0, "70,a,20", "71,b,1")
	expect(126, "00:00 k:a total:9")
	expect(600)
}

func TestAGoDataflowsRowsAreDecoded(t *testing.T) {
	r := openRig(t, setup{shards: 1}, everyGoStep(t))
	fillGoSteps(r) // its rows from second 50 on still wait for the watermark
	for node, want := range map[string]string{
		"totals": `{"key":"a","value":1} {"key":"b","value":2}`,
		"top": `{"window_start":"1970-01-01T00:00:00Z","window_end":"1970-01-01T00:01:00Z","key":"a","value":[1]} ` +
			`{"window_start":"1970-01-01T00:00:00Z","window_end":"1970-01-01T00:01:00Z","key":"b","value":[2]}`,
	} {
		if rows, _, _ := r.query(node, nil); strings.Join(rows, " ") != want {
			t.Errorf("%s answers %s, want %s", node, rows, want)
		}
	}
}
