package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/query"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/topology"
)

const testJob = `
name: shop
sources:
  sales: {fields: {item: string}}
reports:
  sold: {from: sales, by: [item], window: 1m, columns: {n: count(*)}}
  totals: {from: sales, by: [item], columns: {n: count(*)}}
alerts:
  rush: {from: sold, when: n > 5}
`

// A rig writes a job's output topics itself, in transactions, to make them as large or as odd as it likes.
type rig struct {
	*testing.T
	*Watcher
	client *kgo.Client
}

func newRig(t *testing.T) rig { return rigOn(t, kafkatest.Brokers(t)) }

func rigOn(t *testing.T, brokers []string) rig {
	t.Parallel()
	job, err := topology.Parse("job.yaml", []byte(testJob), os.LookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	seeds, prefix := kgo.SeedBrokers(brokers...), kafkatest.Prefix(t)
	r := rig{T: t, Watcher: New(job, Options{
		Conn: []kgo.Opt{seeds}, Prefix: prefix, Service: func() *engine.Service { return nil },
		Queries: query.NewServer(func() (*plan.Job, *engine.View) { return job, nil }, query.Options{}),
	})}
	t.Cleanup(r.Close)
	r.client, err = kgo.NewClient(seeds, kgo.TransactionalID(prefix))
	r.must(err)
	t.Cleanup(r.client.Close)
	_, err = kadm.NewClient(r.client).CreateTopics(t.Context(), 2, 1, nil, append(r.written(), r.rejectsTopic())...)
	r.must(err)
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) write(node string, end kgo.TransactionEndTry, records ...*kgo.Record) {
	for _, record := range records {
		record.Topic = r.group + "." + node
	}
	r.must(r.client.BeginTransaction())
	r.must(r.client.ProduceSync(r.Context(), records...).FirstErr())
	r.must(r.client.EndTransaction(r.Context(), end))
}

// await looks at an answer as the page gets it.
func (r rig) await(answer func() any, parts ...string) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); len(parts) > 0; time.Sleep(20 * time.Millisecond) {
		text, err := json.Marshal(answer())
		r.must(err)
		missing := ""
		for _, part := range parts {
			if !strings.Contains(string(text), part) {
				missing = part
			}
		}
		if missing == "" {
			return
		} else if time.Now().After(deadline) {
			r.Fatalf("no %s in %.3000s", missing, text)
		}
	}
}

func (r rig) rows(node, parameters string) func() any {
	return func() any {
		values, err := url.ParseQuery("tab=written&now&" + parameters)
		r.must(err)
		request, err := r.NewRequest(node, values)
		r.must(err)
		return r.Rows(request)
	}
}

func (r rig) status() any { return r.Status(false) }

func final(minute int, item string, n int64, rest string) *kgo.Record {
	start := time.Unix(int64(minute)*60, 0).UTC()
	return &kgo.Record{
		Key:       fmt.Appendf(nil, "%d %s", minute, item),
		Value:     fmt.Appendf(nil, `{"window_start":%q,"window_end":%q,"item":%q,"n":%d%s}`, start.Format(time.RFC3339), start.Add(time.Minute).Format(time.RFC3339), item, n, rest),
		Timestamp: start.Add(time.Minute),
		Headers:   []kgo.RecordHeader{{Key: "weir-final", Value: []byte("true")}},
	}
}

func windows(from, to, groups int, prefix string) (records []*kgo.Record) {
	for minute := from; minute < to; minute++ {
		for i := range groups {
			records = append(records, final(minute, fmt.Sprint(prefix, i), int64(minute+i), ""))
		}
	}
	return records
}

func TestTheLastWindowIsWholeThoughShardsWriteOutOfStep(t *testing.T) {
	r := newRig(t)
	records := slices.Concat(windows(0, 50, 100, "a"), windows(0, 50, 10, "b"), windows(49, 50, 1, "a")) // the last as after a reset
	for _, record := range records {
		record.Timestamp = time.Now().Add(-time.Hour)
	}
	r.write("sold", kgo.TryCommit, records...)
	r.write("sold", kgo.TryAbort, final(99, "aborted", 1, ""))
	r.write("sold", kgo.TryCommit, kgo.StringRecord("not JSON"))
	for range 2 { // the second passes over what the first has indexed
		r.await(r.rows("sold", "latest&limit=1&chart"), `"rows":[["1970-01-01T00:49:00Z","1970-01-01T00:50:00Z","a99",148]]`, `"matched":110,`, `"values":[99,100,`, `147,148]`)
	}
}

func TestARangeIsFoundDeepInALongTopic(t *testing.T) {
	r := newRig(t)
	r.write("sold", kgo.TryCommit, windows(0, 600, 50, "a")...)
	r.await(r.rows("sold", "depth=1000"), `"partial":true`)
	answer := r.rows("sold", "depth=6000&from=1970-01-01T01:00&to=1970-01-01T01:02&limit=1")
	r.await(answer, `"1970-01-01T01:01:00Z","1970-01-01T01:02:00Z","a49",110]`, `"matched":100,`)
	if rows := answer().(Rows); rows.Partial || rows.Searched > 6000 {
		t.Errorf("it searched %d offsets, and is partial: %v", rows.Searched, rows.Partial)
	}
}

func TestLargeValuesAreClipped(t *testing.T) {
	r := newRig(t)
	record := final(1, strings.Repeat("é", 1<<17), 1<<63-1, "")
	record.Key = nil
	r.write("sold", kgo.TryCommit, record)
	r.await(r.rows("sold", ""), `é…",9223372036854775807]]`)
}

func TestAKeysHistoryHasItsDeletions(t *testing.T) {
	r := newRig(t)
	const a = `{"item":"a"}`
	r.write("totals", kgo.TryCommit, kgo.KeyStringRecord(a, `{"item":"a","n":1}`), kgo.KeyStringRecord(`{"item":"b"}`, `{"item":"b","n":1}`),
		&kgo.Record{Key: []byte(a)}, kgo.KeyStringRecord(a, `{"gone":1,"item":"a","n":2}`))
	r.await(r.rows("totals", `where=["item","=","a"]`), `"rows":[["a",2],["a",null],["a",1]]`, `"deleted":[false,true,false]`)
}

func TestRejectsAreCountedBeyondOneStep(t *testing.T) {
	r := newRig(t)
	reject := func(node, reason, message string, offset int) *kgo.Record {
		record := &kgo.Record{Key: []byte("k"), Value: []byte("\xff")}
		for name, value := range map[string]string{"node": node, "reason": reason, "error": message, "topic": "sales", "partition": "0", "offset": fmt.Sprint(offset)} {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: "weir-" + name, Value: []byte(value)})
		}
		return record
	}
	records := []*kgo.Record{reject("sales", "decode", `n: "x" is no int`, 0), reject("sales", "decode", `n: "y" is no int`, 1), reject("sales", "decode", "no JSON", 2)}
	for i := range tallyStep + 2 {
		records = append(records, reject(fmt.Sprint("report", i%3), "late", fmt.Sprint("late for ", i), 3+i/3))
	}
	r.write("rejects", kgo.TryCommit, records...)
	r.await(r.status, `"unread":`)
	s, _ := r.look()
	_, err := r.tally.step(t.Context(), s, r.rejectsTopic()) // the watcher's own next step is a while off
	r.must(err)
	r.await(func() any { return r.tally.sum(s, r.Watcher) }, `"total":33337,"causes"`, `"report2"],"reason":"late","count":33334`, `"decode","count":2`, `"decode","count":1`, `"record":"\\xff"`)
}

func TestCheapAnswersStayFreshBesideCostlyOnes(t *testing.T) {
	p := &pacer{claims: map[*claim]bool{}}
	for _, cost := range []time.Duration{time.Millisecond, time.Millisecond, 30 * time.Millisecond, time.Second, time.Second} {
		p.claims[&claim{cost: cost, asked: time.Now()}] = true
	}
	p.claims[&claim{cost: time.Hour, asked: time.Now().Add(-time.Minute)}] = true
	share := 0.0
	for c := range p.claims {
		if pause := p.pause(c); c.cost == time.Millisecond && pause != freshFor {
			t.Errorf("a cheap answer lasts %v", pause)
		} else if c.cost != time.Hour {
			share += c.cost.Seconds() / max(pause, time.Second).Seconds()
		}
	}
	if math.Abs(share-workShare) > 0.001 {
		t.Errorf("the answers take %.4f of a core, want %v", share, workShare)
	}
}

func TestLargeSearchesTakeAShareOfWhatTheJobTakes(t *testing.T) {
	const cost, lasting = 300 * time.Millisecond, 20 * time.Minute
	for load, want := range map[float64]int{0: 2, 0.11: 9, 2: 75} { // in cores; a pause of 601 s, 137 s and 16 s
		synctest.Test(t, func(t *testing.T) {
			began, searches := time.Now(), 0
			worked := func() time.Duration { return time.Duration(load * float64(time.Since(began))) }
			c := newCache[int](&pacer{life: t.Context(), worked: worked, claims: map[*claim]bool{}}, 1)
			for ; time.Since(began) < lasting; time.Sleep(time.Second) {
				c.get(demand{wait: time.Second}, func(context.Context) outcome[int] {
					searches++
					return outcome[int]{cost: cost, large: true}
				})()
			}
			if searches != want {
				t.Errorf("beside a job that takes %v cores there were %d searches, want %d", load, searches, want)
			}
		})
	}
}

func TestRefusalsAndOutagesAreTold(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	r := rigOn(t, broker.ListenAddrs())
	r.write("rush", kgo.TryCommit, final(0, "a", 6, `,"alert_state":"firing"`))
	broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		for _, topic := range request.(*kmsg.FetchRequest).Topics {
			refused := kmsg.FetchResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
			for _, p := range topic.Partitions {
				refused.Partitions = append(refused.Partitions, kmsg.FetchResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.TopicAuthorizationFailed.Code})
			}
			response.Topics = append(response.Topics, refused)
		}
		return response, nil, true
	})
	r.await(r.rows("rush", ""), `"error":"cannot read `+r.group+`.rush: `, "TOPIC_AUTHORIZATION_FAILED")
	r.await(r.status, `"sources":[{"name":"sales"`)
	broker.Close()
	r.await(r.status, `"outage":{"cause":`)
}

func TestErrorsThatDifferOnlyInTheirValuesAreOneCause(t *testing.T) {
	for text, want := range map[string]string{
		`field n2: "a \"b\" 7" is not a number (row 3 of the message)`: `field n2:  is not a number`,
		`ts: 2025-01-01T00:00:00+01:00 is -5 beyond the source's 'x'`:  `ts:  is  beyond the source's `,
		`"cut short`: ``,
	} {
		if got := string(withoutValues(nil, []byte(text))); got != want {
			t.Errorf("%s becomes %q, want %q", text, got, want)
		}
	}
}
