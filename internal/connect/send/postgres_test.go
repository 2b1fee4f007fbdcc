package send_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/pgtest"
	"github.com/weir/weir/kafka"
)

const toPostgres = `{postgres: "${URL}"}`

func newDatabaseRig(t *testing.T, nodes string) (*rig, *pgtest.Server) {
	t.Parallel()
	db := pgtest.Start(t)
	return newRig(t, nodes, db.URL), db
}

const columnsOfOut = `select attname, format_type(atttypid, atttypmod) from pg_attribute where attrelid = 'out'::regclass and attnum > 0 order by attnum`

func TestEveryTypeAndAnyNameOrText(t *testing.T) {
	long := strings.Repeat("é", 40)
	r, db := newDatabaseRig(t, `
views:
  out:
    sql: |
      select ts, ts::date as day, ts - ts as gap, n, n / 2 as half, n > 0 as xmin, price, item as "x""); drop table out; --",
             to_json(item) as doc, [item] as items, [to_json(n)] as docs, null as nothing, n as "`+long+`1", n as "`+long+`2"
      from sales
    send: `+toPostgres)
	r.write(`{"ts":"2025-03-01T09:00:00.000001+01:00","day":"0001-01-01","gap":"1 year -2 days -03:04:05.6","n":-9223372036854775808,"half":1e-300,"xmin":true,`+
		`"price":0.10,"x\"); drop table out; --":"'); \u0000 \\N $1","doc":{"a":"\u0000 \\u0000"},"items":["a,\"{\\","NULL",null,""],"docs":[{"k":"\""},"s"],`+
		`"nothing":null,"`+long+`1":1,"`+long+`2":2}`, `{}`)
	r.drain()
	r.equal(db.Query("select * from out order by n"),
		`2025-03-01 08:00:00.000001+00|0001-01-01|1 year -2 days -03:04:05.6|-9223372036854775808|1e-300|t|0.10|'); � \N $1|{"a": "� \\u0000"}|`+
			`{"a,\"{\\","NULL",NULL,""}|{"{\"k\": \"\\\"\"}","\"s\""}|NULL|1|2`, strings.Repeat("NULL|", 13)+"NULL")
	r.equal(db.Query(columnsOfOut)[:12], "ts|timestamp with time zone", "day|date", "gap|interval", "n|bigint", "half|double precision", "xmin_|boolean",
		"price|numeric", `x"); drop table out; --|text`, "doc|jsonb", "items|text[]", "docs|jsonb[]", "nothing|text")
	r.equal(r.rejects())
}

func TestUpsertsAndDeletesAgreeWithAMap(t *testing.T) {
	r, db := newDatabaseRig(t, strings.Replace(totalsNodes, "[shop]", "[shop, item]", 1)+`{postgres: "${URL}", table: My Reports.totals}`)
	random, model := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	values := []string{"null", `""`, `"a"`, `"b"`, `"null"`}
	in := r.start()
	for range 8 {
		var rows []string
		for range 30 {
			shop, item, sold := values[random.IntN(len(values))], values[random.IntN(len(values))], random.IntN(1000)
			key := fmt.Sprintf(`"shop":%s,"item":%s`, shop, item)
			printed := strings.NewReplacer(`"null"`, "null", "null", "NULL", `"`, "").Replace(shop + "|" + item)
			if random.IntN(3) == 0 {
				rows = append(rows, "{"+key+"} =>")
				delete(model, printed)
			} else {
				rows, model[printed] = append(rows, fmt.Sprintf(`backfill {%s} => {%[1]s,"sold":%d}`, key, sold)), sold
			}
		}
		r.write(rows...)
		r.must(in.Finish(r.ctx))
		var want []string
		for key, sold := range model {
			want = append(want, fmt.Sprint(key, "|", sold))
		}
		r.equal(slices.Sorted(slices.Values(db.Query(`table "My Reports".totals`))), slices.Sorted(slices.Values(want))...)
	}
}

func TestInsertsAreExactlyOnceThroughCrashesAndTakeovers(t *testing.T) {
	r, db := newDatabaseRig(t, streamNodes+toPostgres)
	in, written := r.start(), 0
	for round := range 6 {
		rows := make([]string, 3000)
		for i := range rows {
			rows[i], written = fmt.Sprintf(`k%d => {"n":%d}`, i, written), written+1
		}
		r.write(rows...)
		time.Sleep(time.Duration(round) * 60 * time.Millisecond) // the faults hit different steps
		if round%2 == 0 {
			db.Restart()
		} else {
			next := r.start()
			in.Close()
			in = next
		}
	}
	r.must(in.Finish(r.ctx))
	in.Close()
	const counts = "select count(*), count(distinct n) from out"
	r.equal(db.Query(counts), "18000|18000")

	// The position is the database's: it holds under another group, and goes when the table does.
	r.edit(streamNodes+`{postgres: "${URL}", name: renamed}`, db.URL)
	r.drain()
	r.equal(db.Query(counts), "18000|18000")
	db.Query("drop table out")
	r.drain()
	r.equal(db.Query(counts), "18000|18000")
}

// Under two names, the senders are in two groups, so that only the database keeps them apart.
func TestAnOldOwnerIsFencedEvenInTheMiddleOfATransaction(t *testing.T) {
	r, db := newDatabaseRig(t, streamNodes+toPostgres)
	db.Query(`create table out (item text, n bigint); create sequence tries;
		create function hang() returns trigger language plpgsql as 'begin if nextval(''tries'') = 1 then perform pg_sleep(600); end if; return null; end';
		create trigger hang after insert on out execute function hang()`)
	r.write(`{"n":1}`)
	old := r.start()
	r.await(func() []string { return db.Query("select count(*) from pg_stat_activity where wait_event = 'PgSleep'") }, "1")
	r.edit(streamNodes+`{postgres: "${URL}", name: rival}`, db.URL)
	rival := r.start()
	r.await(func() []string { return db.Query("select n from out") }, "1")
	r.until("the old owner to come back", func() bool {
		r.write(`{"n":2}`)
		return rival.metric("weir_send_failures_total") > 0
	})
	r.must(old.Finish(r.ctx))
	bounds, err := r.cluster.Bounds(r.ctx, r.topic())
	r.must(err)
	r.equal(db.Query("select count(*) from out"), fmt.Sprint(bounds[kafka.Partition{Topic: r.topic()}].End))
}

func TestATableOfTheUsersOwnRefusesSomeRows(t *testing.T) {
	r, db := newDatabaseRig(t, totalsNodes+toPostgres)
	db.Query(`create table out (id serial, shop varchar(4) primary key, sold smallint check (sold <> 13));
		create table weir_positions (table_name text, topic text, topic_id text, key text[], changing bool, offsets bigint[], owner text, caught_up timestamptz,
			primary key (table_name, topic, topic_id));
		create role writer login; grant select, insert, update, delete on out, weir_positions to writer; grant usage on out_id_seq to writer`)
	r.edit(totalsNodes+toPostgres, strings.Replace(db.URL, "postgres@", "writer@", 1))
	r.write(total(`"oslo"`, 1), total(`"paris"`, 2), total(`"rome"`, 13), total(`null`, 4), total(`"bern"`, 40000), total(`"riga"`, 6))
	r.drain()
	r.equal(db.Query("select shop, sold from out order by 1"), "oslo|1", "riga|6")
	var codes []string
	for _, reject := range r.rejects() {
		codes = append(codes, regexp.MustCompile(`^send postgres: .*SQLSTATE (\w+)`).FindStringSubmatch(reject)[1])
	}
	r.equal(slices.Sorted(slices.Values(codes)), "22001", "22003", "23502", "23514")
}

func TestTheTableFollowsTheJob(t *testing.T) {
	r, db := newDatabaseRig(t, totalsNodes+toPostgres)
	const all = "select * from out order by 1, 2"
	r.write(total(`"oslo"`, 1), total(`"rome"`, 2))
	r.drain()

	r.edit(strings.Replace(totalsNodes, "sum(n)}", "sum(n), most: max(n)}", 1)+toPostgres, db.URL)
	r.write(`{"shop":"oslo"} => {"shop":"oslo","sold":3,"most":2}`)
	r.drain()
	r.equal(db.Query(all), "oslo|3|2", "rome|2|NULL")

	r.edit(strings.Replace(totalsNodes, "sum(n)", "avg(n)", 1)+toPostgres, db.URL)
	r.write(`{"shop":"rome"} => {"shop":"rome","sold":1.5}`)
	in := r.start()
	_, remedy, _ := strings.Cut(r.awaitError("is of type bigint"), "run: ")
	db.Query(remedy)
	r.must(in.Finish(r.ctx))
	in.Close()
	r.equal(db.Query(all), "oslo|3|2", "rome|1.5|NULL")

	r.edit(strings.Replace(totalsNodes, "[shop]", "[shop, item]", 1)+toPostgres, db.URL)
	r.write(`{"shop":"oslo","item":"a"} => {"shop":"oslo","item":"a","sold":4}`, `{"shop":"oslo","item":"b"} => {"shop":"oslo","item":"b","sold":5}`)
	r.drain()
	r.equal(db.Query(all), "oslo|4|NULL|a", "oslo|5|NULL|b")

	r.edit(strings.Replace(totalsNodes, "    by: [shop]\n", "", 1)+toPostgres, db.URL)
	r.write(`{} => {"sold":8}`, `{} => {"sold":9}`)
	r.drain()
	r.equal(db.Query("select sold from out"), "9")
	r.equal(r.rejects())
}

func TestRowsWhoseTombstonesMayBeGoneDoNotStay(t *testing.T) {
	r, db := newDatabaseRig(t, totalsNodes+toPostgres)
	const shops = "select shop from out order by 1"
	r.write(total(`"oslo"`, 1))
	r.drain()
	r.recreateTopic()
	r.write(total(`"rome"`, 1))
	r.drain()
	r.equal(db.Query(shops), "rome")

	// This is how the table looks if compaction has taken a row and its tombstone.
	db.Query("insert into out values ('stray', 1)")
	r.write(total(`"riga"`, 1))
	r.drain()
	r.equal(db.Query(shops), "riga", "rome", "stray")
	db.Query("update weir_positions set caught_up = now() - interval '2 days'; alter table out add note text; update out set note = 'mine'")
	r.write(total(`"bern"`, 1))
	r.drain()
	r.equal(db.Query("select shop, note from out order by 1"), "bern|NULL", "riga|mine", "rome|mine")
}

func TestATablesHistoryIsNeverDeleted(t *testing.T) {
	r, db := newDatabaseRig(t, strings.Replace(totalsNodes, "    by:", "    window: 1m\n    by:", 1)+toPostgres)
	const row = `final {"window_start":"2025-03-01T09:00:00Z","shop":"oslo"} => {"window_start":"2025-03-01T09:00:00Z","shop":"oslo","sold":1}`
	r.write(row, row) // as after a reset of the job
	r.drain()
	r.recreateTopic()
	r.drain()
	r.edit(totalsNodes+toPostgres, db.URL)
	r.start()
	r.awaitError("holds the history")
	r.equal(db.Query("select shop, sold from out"), "oslo|1")
}

func TestAnAlertsTableIsItsHistory(t *testing.T) {
	r, db := newDatabaseRig(t, alertNodes+toPostgres)
	r.write(alertRow(`"oslo"`, "firing", 9), alertRow(`"oslo"`, "resolved", 1))
	r.drain()
	r.equal(db.Query("select shop, alert_state from out order by 2"), "oslo|firing", "oslo|resolved")
}
