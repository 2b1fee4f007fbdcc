package processors_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/testkit/sqltest"
)

// These views have partitions, groups and keys of many pages, which the random queries' few rows never fill.
// Each has to end on the rows that the operators for an input that ends give.
func TestLargeChangingViewsAgreeWithAFiniteRun(t *testing.T) {
	for i, sql := range []string{
		"select k, min(n), max(n), median(n), count(distinct n), sum(distinct n), stddev(n), arg_max(id, id), bit_xor(n), sum(n / 8) from a group by k",
		"select id, row_number() over (partition by k order by n, id) as place, dense_rank() over (order by n // 10) as tier from a",
		"select k, id, n from a qualify rank() over (partition by k order by n desc) <= 40",
		"select id, lag(n, 3) over w as back, lead(nullif(n % 3, 0) ignore nulls) over w as next from a window w as (partition by k order by id)",
		"select id, sum(n) over (order by id rows between 70 preceding and 5 following) as near, max(n) over (partition by k order by id) as best from a",
		"select id, count(*) over (partition by k order by n range between 9 preceding and 30 following) as near, min(id) over (partition by k) as least from a",
		"select x.k, count(*), count(y.id), sum(x.n * y.n) from a x left join (from a where n > 480) y using (k) group by all",
		"select id from a x where not exists (from a y where y.k = x.k and y.n = x.n + 1 + 0 * x.id * y.id)",
		"select k, n % 2 as odd from a",
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) { agreeWithFiniteRun(t, sql, uint64(i), true) })
	}
}

// Where rows only come, joins store them in blocks, and senders drop those that cannot be among the first.
func TestLargeViewsOfRowsThatOnlyComeAgreeWithAFiniteRun(t *testing.T) {
	for i, sql := range []string{
		"select x.k, count(*), count(y.id), sum(x.n * y.n) from a x left join (from a where n > 490) y using (k) group by all",
		"select x.k, count(*), sum(x.id) from a x join (select k, max(id) // 500 as m from a group by k) y on x.k = y.k and x.n % 4 <> y.m group by all",
		"select id from a where k not in (select k from a group by k having count(*) % 7 = 0 and count(*) < 700)",
		"select k, id, row_number() over (partition by k order by n desc, id) as place from a qualify place <= 7",
		"select n, id from a qualify row_number() over (partition by n order by id % 7 desc, id) = 1",
		"select n % 9 as m, k, row_number() over (partition by k, m order by n // 20 desc, id) as place, n from a qualify place < 101",
		"select row_number() over (order by n desc, id) as place, id from a qualify place <= 20",
		"select x.k, x.n, row_number() over (partition by x.k order by x.n) as place from a x join (from a where n > 495) y using (k) qualify place <= 30",
		"select n, id from a qualify row_number() over (partition by n % 50 order by repeat('x', id % 9) desc, id desc) = 1",
		"select x.k, x.n from a x join (from a where n > 495) y using (k) qualify row_number() over (partition by x.k order by x.n) <= 30",
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) { agreeWithFiniteRun(t, sql, uint64(i), false) })
	}
}

func agreeWithFiniteRun(t *testing.T, sql string, seed uint64, upserts bool) {
	t.Parallel()
	random := rand.New(rand.NewPCG(seed, 1))
	c := &sqltest.Case{Seed: seed, SQL: sql, Changing: true, Input: &sqltest.Input{Zone: "UTC", Upserts: [2]bool{upserts}}}
	job, err := planCase(c)
	if err != nil {
		t.Fatal(err)
	}
	r := openRig(t, setup{shards: 2}, job)
	r.cache = 64 << 10
	r.restartAs(job)
	latest := r.observeLatest()
	for range 40 {
		var arrived []sqltest.Record
		for range 1 << random.IntN(9) {
			id := random.IntN(700)
			if !upserts {
				id = len(c.Records) + len(arrived)
			}
			record := sqltest.Record{Key: fmt.Sprint(id), Partition: int32(id % 2)}
			if !upserts || random.IntN(5) > 0 {
				record.Value = fmt.Sprintf(`{"id":%d,"ts":"2000-01-01T00:00:00Z","k":"k%d","n":%d}`, id, random.IntN(2), random.IntN(500))
			}
			arrived = append(arrived, record)
		}
		c.Records = append(c.Records, arrived...)
		if r.readRecords(arrived); random.IntN(4) == 0 {
			r.restartAs(job)
		}
		r.commit(1 + random.IntN(100_000))
	}
	r.settle(200_000)
	got := sqltest.Answer{Columns: job.Outputs[0].Fields, Rows: slices.Collect(maps.Values(latest))}

	finite := c.After(c.Records)
	finite.Changing, finite.Finite, finite.Upserts = false, true, [2]bool{}
	if job, err = planCase(finite); err != nil {
		t.Fatal(err)
	}
	if differences := diff.Diff("finite", []byte(runCase(t, finite, job).String()), "changing", []byte(got.String())); differences != nil || len(got.Rows) == 0 {
		t.Errorf("%s has %d rows\n%.2000s", sql, len(got.Rows), differences)
	}
}

// observeLatest keeps what compaction would leave of the one output.
func (r *rig) observeLatest() map[string]string {
	latest := map[string]string{}
	r.observe = func(results *record.Results) {
		for _, reject := range results.Rejects {
			r.Fatalf("%s rejects %s: %s", reject.Node, reject.Value, reject.Error)
		}
		for _, rows := range results.Rows {
			for key, value := range rows.All() {
				if latest[string(key)] = string(value); value == nil {
					delete(latest, string(key))
				}
			}
		}
	}
	return latest
}
