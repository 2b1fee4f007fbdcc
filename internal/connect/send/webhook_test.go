package send_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

func TestWebhookGetsEachKeysRowsInOrderThroughFailures(t *testing.T) {
	t.Parallel()
	calls := 0
	hook := newReceiver(t, func(http.Header, request) (int, string) {
		if calls++; calls == 20 || calls == 150 {
			return http.StatusBadGateway, ""
		}
		return http.StatusOK, ""
	})
	r := newRig(t, totalsNodes+`{webhook: "${URL}", headers: {Authorization: "Bearer ${TOKEN}"}}`, hook.URL)
	var rows []string
	for i := range 200 {
		rows = append(rows, total(fmt.Sprintf(`"s%d"`, i%10), i/10))
	}
	r.write(append(rows, gone(`"s3"`))...)
	in, other := r.start(), r.start()
	r.must(in.Finish(r.ctx))

	next, bodies := map[string]int64{}, map[string]string{}
	for _, got := range hook.all() {
		key, shop := got.Header.Get("Idempotency-Key"), gjson.Get(got.body, "shop").Str
		earlier, again := bodies[key]
		if again && earlier != got.body || got.Header.Get("Authorization") != "Bearer t0ps3cr3t-token" || got.Header.Get("Content-Type") != "application/json" {
			t.Fatalf("%s came with %v", got.body, got.Header)
		}
		if bodies[key] = got.body; got.status != http.StatusOK {
			continue
		}
		if sold := gjson.Get(got.body, "sold"); !sold.Exists() && (next[shop] != 20 || got.body != `{"shop":"s3","_deleted":true}`) || sold.Int() > next[shop] {
			t.Fatalf("%s came where %d was next", got.body, next[shop])
		} else if sold.Exists() && sold.Int() == next[shop] {
			next[shop]++
		}
	}
	if sent := in.metric("weir_send_rows_total") + other.metric("weir_send_rows_total"); len(bodies) != 201 || len(slices.Compact(hook.sorted())) != 201 || sent < 201 {
		t.Errorf("%d keys, and %v rows counted", len(bodies), sent)
	}
}

func TestWebhookThatIsDownLosesNothingAndTellsNoSecret(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	hook := newReceiver(t, func(_ http.Header, got request) (int, string) {
		if mended.Load() {
			return http.StatusOK, ""
		}
		return http.StatusNotFound, fmt.Sprintf("Cannot POST %s\nas %s, with %s", got.URL, got.Header.Get("Authorization"), got.URL.Query().Get("key"))
	})
	healthy := newReceiver(t, nil)
	r := newRig(t, streamNodes+`[{webhook: "${URL}", headers: {Authorization: "Bearer ${TOKEN}"}}, {webhook: "`+healthy.URL+`"}]`,
		hook.URL+"/hooks/t0ps3cr3t-path?key=t0ps3cr3t%2Fquery")
	r.write(`{"n":1}`, `{"n":2}`)
	in := r.start()
	r.await(healthy.taken, `{"n":1}`, `{"n":2}`)
	if text := r.awaitError("404") + r.log.String(); strings.Contains(text, "t0ps3cr3t") || !strings.Contains(text, "Cannot POST /hooks/***") {
		t.Errorf("told: %s", text)
	}
	r.until("the metrics of a failure", func() bool { return in.metric("weir_send_lag_records") == 2 && in.metric("weir_send_failing") == 1 })
	mended.Store(true)
	r.must(in.Finish(r.ctx))
	r.equal(hook.taken(), `{"n":1}`, `{"n":2}`)
	r.equal(r.rejects())
	r.until("the metrics of health", func() bool { return in.metric("weir_send_lag_records")+in.metric("weir_send_failing") == 0 })
	r.equal([]string{r.lastError()}, "")

	hook.Close()
	r.write(`{"n":3}`)
	if text := r.awaitError("refused"); strings.Contains(text, "t0ps3cr3t") {
		t.Errorf("told: %s", text)
	}
}

func TestRetryAfterIsWaitedOut(t *testing.T) {
	t.Parallel()
	for name, header := range map[string]func() string{
		"seconds": func() string { return "2" },
		"date":    func() string { return time.Now().Add(3 * time.Second).UTC().Format(http.TimeFormat) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			calls := 0
			hook := newReceiver(t, func(h http.Header, _ request) (int, string) {
				if calls++; calls > 1 {
					return http.StatusOK, ""
				}
				h.Set("Retry-After", header())
				return http.StatusTooManyRequests, ""
			})
			r := newRig(t, streamNodes+`{webhook: "${URL}"}`, hook.URL)
			r.write(`{"n":1}`)
			r.drain()
			if got := hook.all(); len(got) != 2 || got[1].at.Sub(got[0].at) < 2*time.Second {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	t.Parallel()
	elsewhere := newReceiver(t, nil)
	hook := newReceiver(t, func(h http.Header, got request) (int, string) {
		switch got.URL.Path {
		case "/away":
			h.Set("Location", elsewhere.URL)
		case "/as-get":
			h.Set("Location", "/here")
			return http.StatusFound, ""
		case "/moved":
			h.Set("Location", "/here")
		default:
			return http.StatusOK, ""
		}
		return http.StatusTemporaryRedirect, ""
	})
	const nodes = streamNodes + `{webhook: "${URL}", headers: {X-Key: "${TOKEN}"}}`
	r := newRig(t, nodes, hook.URL)
	r.write(`{"n":1}`)
	for path, status := range map[string]string{"/away": "307", "/as-get": "302"} {
		r.edit(nodes, hook.URL+path)
		in := r.start()
		r.awaitError(status)
		in.Close()
	}
	r.equal(hook.taken())
	r.edit(nodes, hook.URL+"/moved")
	r.drain()
	r.equal(hook.taken(), `{"n":1}`)
	r.equal(elsewhere.taken())
}

func TestOnlyTheRowsAtFaultAreRejected(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, func(_ http.Header, got request) (int, string) {
		if strings.Contains(got.body, "bad") {
			return http.StatusUnprocessableEntity, "no such item"
		}
		return http.StatusOK, ""
	})
	r := newRig(t, streamNodes+`{webhook: "${URL}", batch: 4, body: "case when n > 0 then json_object('what', item, 'twice', n * 2) end"}`, hook.URL)
	r.write(`{"item":"a","n":1}`, `{"item":"bad","n":2}`, `{"item":"","n":3}`, `{"item":"d\"","n":4}`,
		`not json`, `{"item":"e","n":0}`, `{"item":"f","n":9223372036854775807}`, `{"n":5}`)
	r.drain()
	r.equal(hook.taken(), `[{"what":"a","twice":2}]`, `[{"what":"","twice":6},{"what":"d\"","twice":8}]`, `[{"what":null,"twice":10}]`)
	rejects := r.rejects()
	if len(rejects) != 3 || !strings.HasSuffix(rejects[0], "not json") || !strings.Contains(rejects[2], "the expression failed") {
		t.Fatalf("rejected %q", rejects)
	}
	r.equal(rejects[1:2], `send webhook: status 422 Unprocessable Entity: no such item {"item":"bad","n":2}`)
}

func TestANewOwnerCutsTheSameBatches(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	hook := newReceiver(t, func(http.Header, request) (int, string) {
		if mended.Load() {
			return http.StatusOK, ""
		}
		return http.StatusGatewayTimeout, ""
	})
	r := newRig(t, streamNodes+`{webhook: "${URL}", batch: 10}`, hook.URL)
	r.write(`{"n":1}`, `{"n":2}`)
	in := r.start()
	r.awaitError("504")
	in.Close()
	r.write(`{"n":3}`)
	mended.Store(true)
	r.drain()
	r.equal(hook.taken(), `[{"n":1},{"n":2}]`, `[{"n":3}]`)
	keys := map[string]string{}
	for _, got := range hook.all() {
		keys[got.Header.Get("Idempotency-Key")] = got.body
	}
	if len(keys) != 2 {
		t.Errorf("got the keys %v", keys)
	}
}

func TestBodiesAsTextAndForRowsThatAreGone(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, nil)
	r := newRig(t, totalsNodes+`{webhook: "${URL}", body: "shop || case when _deleted then ' closed' else ' sold ' || sold::varchar end"}`, hook.URL)
	r.write(total(`"é"`, 3), gone(`"é"`))
	r.drain()
	r.equal(append(hook.taken(), hook.all()[0].Header.Get("Content-Type")), "é sold 3", "é closed", "text/plain; charset=utf-8")
}

func TestWhereASenderStarts(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, nil)
	r := newRig(t, streamNodes+`{webhook: "${URL}", start: latest}`, hook.URL)
	r.write(`{"n":1}`)
	r.drain()
	r.write(`{"n":2}`)
	r.drain()
	r.edit(streamNodes+`{webhook: "${URL}"}`, hook.URL)
	r.recreateTopic()
	r.write(`{"n":3}`)
	r.drain()
	r.equal(hook.taken(), `{"n":2}`, `{"n":3}`)
}

func TestAStartAtTheLatestSurvivesACrashBetweenItsCommits(t *testing.T) {
	t.Run("as it was", func(t *testing.T) { crashWhileStarting(t, ", start: latest", `{"n":2}`) })
	t.Run("edited", func(t *testing.T) { crashWhileStarting(t, "", `{"n":0}`, `{"n":1}`, `{"n":2}`) })
}

func crashWhileStarting(t *testing.T, startAfterwards string, want ...string) {
	const partitions = 4000 // with the long prefix, their offsets take two requests
	fake, hook := kafkatest.StartFake(t, kfake.NumBrokers(1)), newReceiver(t, nil)
	r := newRigOn(t, fake.ListenAddrs(), strings.Repeat("p", 100), streamNodes+`{webhook: "${URL}", start: latest}`, hook.URL)
	_, err := kadm.NewClient(r.client).UpdatePartitions(r.ctx, partitions, r.topic())
	r.must(err)
	r.createTopic() // for a client that knows of them
	writeLast := func(row string) {
		r.must(r.client.ProduceSync(r.ctx, &kgo.Record{Partition: partitions - 1, Value: []byte(row)}).FirstErr())
	}
	var commits atomic.Int32
	fake.ControlKey(kmsg.OffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		return nil, nil, commits.Add(1) == 2 // it is never answered
	})
	r.write(`{"n":0}`)
	writeLast(`{"n":1}`)
	crashing := r.start()
	r.until("the second request", func() bool { return commits.Load() == 2 })
	crashing.Close()
	r.edit(streamNodes+`{webhook: "${URL}"`+startAfterwards+`}`, hook.URL)
	r.drain()
	writeLast(`{"n":2}`)
	r.drain()
	r.equal(hook.sorted(), want...)
}

func TestLostRowsStopOnlyTheSender(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, nil)
	r := newRig(t, streamNodes+`{webhook: "${URL}"}`, hook.URL)
	r.drain()
	r.write(`{"n":1}`)
	r.expire()
	r.write(`{"n":2}`)
	in := r.start()
	job, release := in.Guard(r.ctx)
	if err := in.Finish(job); err == nil || !strings.Contains(err.Error(), "offsets 0 to 0") || job.Err() != nil || release() != nil {
		t.Fatalf("finished with %v, and the job with %v", err, context.Cause(job))
	}
	r.awaitError("--skip-lost")
	in.Close()
	r.equal(hook.taken())

	r.options.Losses = relay.SkipEarlierLoss
	in = r.start()
	r.must(in.Finish(r.ctx))
	r.equal(hook.taken(), `{"n":2}`)
	r.until("the count of lost offsets", func() bool { return in.metric("weir_send_lost_offsets_total") == 1 })
}

func TestABackfillPagesOnlyForWhatStillFiresAtItsEnd(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, nil)
	r := newRig(t, alertNodes+`{webhook: "${URL}", body: "shop || ' ' || alert_state"}`, hook.URL)
	r.backfilling.Store(true)
	r.write("backfill "+alertRow(`"past"`, "firing", 9), "backfill "+alertRow(`"still"`, "firing", 9), alertRow(`"live"`, "firing", 9))
	in := r.start()
	r.await(hook.sorted, "live firing")
	in.Close()

	r.write("backfill "+alertRow(`"past"`, "resolved", 1), "backfill "+alertRow(`"rebuilt"`, "resolved", 1))
	r.backfilling.Store(false)
	r.drain()
	r.equal(slices.Compact(hook.sorted()), "live firing", "rebuilt resolved", "still firing")
}

func TestOtherBackfilledRowsAreNotPosted(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, nil)
	r := newRig(t, streamNodes+`[{webhook: "${URL}"}, {slack: "${URL}"}]`, hook.URL)
	r.write(`backfill {"n":1}`)
	r.drain()
	r.equal(hook.taken())
}

func TestAPreviewSendsNothing(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, nil)
	r := newRig(t, alertNodes+`[{webhook: "${URL}", body: "'${TOKEN} ' || shop"}, {slack: "${URL}"}, {alertmanager: "${URL}"}, {postgres: "`+
		strings.Replace(hook.URL, "http", "postgres", 1)+`"}]`, hook.URL)
	var shown lockedText
	r.options.Preview = func(text string) { _, _ = fmt.Fprintln(&shown, text) }
	r.write(alertRow(`"oslo"`, "firing", 9))
	r.drain()
	for _, want := range []string{"out would send to webhook: ***  oslo", `slack: {"text":"FIRING`, `alertmanager: [{"labels":{"alertname":"out"`, "postgres: 1 of its records, for the table out"} {
		if !strings.Contains(shown.String(), want) {
			t.Errorf("no %s in\n%s", want, &shown)
		}
	}
	r.equal(hook.taken())
}

func TestAvroRowsAreReadByTheSchemaThatTheyWereWrittenIn(t *testing.T) {
	t.Parallel()
	hook, server := newReceiver(t, nil), srfake.New()
	defer server.Close()
	const nodes = streamNodes + "{webhook: '${URL}'}\n    format: avro"
	r := newRig(t, strings.Replace(nodes, "[item, n]", "[n]", 1), hook.URL)
	r.options.Registry = new(registry.Client)
	r.must(r.options.Registry.Use(r.ctx, registry.Options{URLs: []string{server.URL()}, Logger: r.options.Logger}))
	write := func(fields string) {
		id, err := r.options.Registry.Register(r.topic(), sr.TypeAvro, r.out.AvroSchema)
		r.must(err)
		r.write(string(binary.BigEndian.AppendUint32([]byte{0}, id)) + fields)
	}
	write("\x02\x02")
	r.edit(nodes, hook.URL)
	write("\x02\x02a\x02\x04")
	r.drain()
	r.equal(hook.taken(), `{"item":null,"n":1}`, `{"item":"a","n":2}`)
}
