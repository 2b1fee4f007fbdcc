package sqltest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

const (
	dstZone = "Europe/Berlin"

	// Times are on a grid of steps, so that many are equal or exactly on a bound.
	steps, lateSteps = 30, 4
)

// An Input is the records of the sources a and b and of the table t, as JSON.
type Input struct {
	Zone    string
	Step    time.Duration
	Records []Record // in the order of their arrival
	Table   []string
	Upserts [2]bool // by source
}

// A Record is one row of a source.
type Record struct {
	Source    int
	Partition int32
	Value     string // empty for a tombstone
	Key       string
}

func newInput(seed uint64) *Input {
	r := rand.New(rand.NewPCG(seed, 2))
	in := &Input{Zone: pick(r, "UTC", dstZone, dstZone, "Asia/Kolkata"), Step: pick(r, time.Second, 10*time.Second, 15*time.Minute, time.Hour, 4*time.Hour, 48*time.Hour)}
	clockChange := pick(r, time.Date(2000, time.March, 26, 1, 0, 0, 0, time.UTC), time.Date(2000, time.October, 29, 1, 0, 0, 0, time.UTC))
	first, arrivals := clockChange.Add(-steps/2*in.Step), map[string]time.Time{}
	for source := range 2 {
		partitions := pick(r, 1, 2, 2, 2)
		for id := range pick(r, r.IntN(2), 6, 10, 10, 14, 14, 14, 14, 18, 18, 18, 18) {
			ts := first.Add(time.Duration(r.IntN(steps))*in.Step + pick(r, 0, 0, 0, 0, 0, 0, time.Microsecond, -time.Microsecond))
			expires := strconv.Quote(ts.Add(time.Duration(r.IntN(8)-1) * in.Step).Format(time.RFC3339Nano))
			value := fmt.Sprintf(`{"id":%d,"ts":%q,"k":%s,"n":%s,"expires":%s,"tags":%s}`, 20*source+id, ts.Format(time.RFC3339Nano),
				pick(r, `"a"`, `"a"`, `"a"`, `"b"`, `"b"`, `"c"`, "null"), pick(r, "0", "1", "1", "2", "3", "4", "null"),
				pick(r, expires, expires, expires, "null"), pick(r, "null", "[]", `["a"]`, `["b",null,"b"]`))
			in.Records = append(in.Records, Record{Source: source, Partition: int32(r.IntN(partitions)), Value: value})
			arrivals[value] = ts.Add(time.Duration(r.IntN(lateSteps+1)) * in.Step)
		}
	}
	slices.SortStableFunc(in.Records, func(a, b Record) int { return arrivals[a.Value].Compare(arrivals[b.Value]) })
	if r.IntN(3) == 0 { // one source is far ahead of the other
		slices.SortStableFunc(in.Records, func(a, b Record) int { return b.Source - a.Source })
	}
	for _, key := range []string{"a", "b", "d"}[r.IntN(2):] {
		in.Table = append(in.Table, fmt.Sprintf(`{"k":%q,"label":%s,"w":%s}`, key, pick(r, `"a"`, `"x"`, "null"), pick(r, "1", "2", "3", "null")))
	}
	return in
}

// Job returns a job file in which the query is the view "result". A Finite query has to be asked of that job instead.
func (c *Case) Job() string {
	job := "name: test\ntimezone: " + c.Zone + "\nsources:\n"
	for i, name := range []string{"a", "b"} {
		keys := fmt.Sprint("time: ts, lateness: ", lateSteps*c.Step)
		if c.Upserts[i] {
			keys = "changes: upsert, key: id"
		} else if c.Changing {
			keys = "idle: never"
		}
		job += fmt.Sprintf("  %s: {%s, fields: {id: int, ts: time, k: string, n: int, expires: time, tags: list(string)}}\n", name, keys)
	}
	job += "tables:\n  t: {key: k, fields: {k: string, label: string, w: int}}\n"
	if c.Finite {
		return job
	}
	job += "views:\n"
	for i, sql := range c.Views {
		job += fmt.Sprintf("  v%d: {to: none, sql: %q}\n", i, sql)
	}
	return job + fmt.Sprintf("  result: %q\n", c.SQL)
}
