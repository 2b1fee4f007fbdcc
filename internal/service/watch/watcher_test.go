package watch

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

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
	r := rig{T: t, Watcher: New(job, Options{Conn: []kgo.Opt{seeds}, Prefix: prefix})}
	t.Cleanup(r.Close)
	r.client, err = kgo.NewClient(seeds, kgo.TransactionalID(prefix))
	r.must(err)
	t.Cleanup(r.client.Close)
	_, err = kadm.NewClient(r.client).CreateTopics(t.Context(), 2, 1, nil, r.written()...)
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

func (r rig) rows(node string) func() any {
	return func() any { rows, _ := r.Rows(node); return rows }
}

func (r rig) status() any { return r.Status() }

func final(minute int, item string, n int64, rest string) *kgo.Record {
	start := time.Unix(int64(minute)*60, 0).UTC()
	return &kgo.Record{
		Key:     fmt.Appendf(nil, "%d %s", minute, item),
		Value:   fmt.Appendf(nil, `{"window_start":%q,"window_end":%q,"item":%q,"n":%d%s}`, start.Format(time.RFC3339), start.Add(time.Minute).Format(time.RFC3339), item, n, rest),
		Headers: []kgo.RecordHeader{{Key: "weir-final", Value: []byte("true")}},
	}
}

func TestOnlyWholeWindowsAreCharted(t *testing.T) {
	r := newRig(t)
	window := func(minute, groups int) (records []*kgo.Record) {
		for i := range groups {
			records = append(records, final(minute, fmt.Sprint("item", i), int64(i), ""))
		}
		return records
	}
	for minute := range 4 {
		r.write("sold", kgo.TryCommit, window(minute, reportDepth*2/5)...)
	}
	r.write("sold", kgo.TryAbort, final(9, "aborted", 1, ""))
	r.write("sold", kgo.TryCommit, kgo.StringRecord("not JSON"), final(3, "huge", 1<<63-1, ""))
	r.await(r.rows("sold"), `"starts":[120000,180000]`, `"rows":[["1970-01-01T00:03:00Z","1970-01-01T00:04:00Z","huge",9223372036854775807]`, `"total":3277,"largest":"n","chart"`)

	r.write("sold", kgo.TryCommit, window(4, reportDepth*3/2)...)
	r.await(r.rows("sold"), `"1970-01-01T00:04:00Z","1970`, `"partial":true,"whole":false`)
}

func TestLargeRowsAreReadLessDeeplyAndClipped(t *testing.T) {
	r := newRig(t)
	var records []*kgo.Record
	for minute := range 3 * maxReadBytes / 2 >> 18 {
		record := final(minute, strings.Repeat("é", 1<<17), int64(minute), "")
		record.Key = fmt.Append(nil, minute)
		records = append(records, record)
	}
	r.write("sold", kgo.TryCommit, records...)
	r.await(r.rows("sold"), `é…",95]],"total":1`, `"whole":false`)
}

func TestTotalsFollowUpdatesAndTombstones(t *testing.T) {
	r := newRig(t)
	r.write("totals", kgo.TryCommit, kgo.KeyStringRecord("a", `{"item":"a","n":1}`), kgo.KeyStringRecord("b", `{"item":"b","n":1}`),
		kgo.KeyStringRecord("a", `{"item":"a","n":2}`), &kgo.Record{Key: []byte("b")}, kgo.KeyStringRecord("c", `{"item":"c","gone":1}`))
	r.await(r.rows("totals"), `"rows":[["a",2],["c",null]]`, `"whole":true`)
}

func TestAlertsAreTheLastWordOnEachGroup(t *testing.T) {
	r := newRig(t)
	event := func(minute int, item, state string) *kgo.Record {
		record := final(minute, item, 6, `,"alert_state":"`+state+`"`)
		record.Key = []byte(item)
		return record
	}
	r.await(r.status, `"total":0,"ended":[],"whole":true`)
	r.write("rush", kgo.TryCommit, event(0, "a", "firing"), event(0, "b", "firing"))
	r.write("rush", kgo.TryCommit, event(1, "b", "resolved"))
	r.write("rush", kgo.TryAbort, event(2, "a", "resolved"))
	r.await(r.status, `"a",6,"firing"]],"total":1`, `"b",6,"resolved"]],"whole":true`, `"when":"n \u003e 5","count":3`)

	var flapping []*kgo.Record
	for i := range alertDepth {
		flapping = append(flapping, event(i, fmt.Sprint(i%100), "firing"), event(i, fmt.Sprint(i%100), "resolved"))
	}
	r.write("rush", kgo.TryCommit, flapping...)
	r.await(r.status, `"firing":[],"total":0`, `"resolved"]],"whole":false,"since":`)
}

func TestOneLateRecordHidesNoOtherCause(t *testing.T) {
	r := newRig(t)
	reject := func(node, reason, value string) *kgo.Record {
		headers := []kgo.RecordHeader{{Key: "weir-node", Value: []byte(node)}, {Key: "weir-reason", Value: []byte(reason)}}
		return &kgo.Record{Key: []byte("k"), Value: []byte(value), Headers: headers}
	}
	records := []*kgo.Record{reject("sales", "decode", "\xff")}
	for i := range 2 * maxCauses {
		records = append(records, reject(fmt.Sprint("report", i), "late", "old"))
	}
	r.write("rejects", kgo.TryCommit, records...)
	r.await(r.status, `"report0"],"reason":"late","count":40`, `{"nodes":["sales"],"reason":"decode","count":1`, `"record":"\\xff"`)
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
	r.await(r.status, `"whole":false,"error":"Cannot read `+r.group+`.rush: `, "TOPIC_AUTHORIZATION_FAILED", `"sources":[{"name":"sales"`)
	broker.Close()
	r.await(r.status, `"error":"asking Kafka about the job: `)
}
