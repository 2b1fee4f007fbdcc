package page_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/httpserver"
	"github.com/weir/weir/internal/service/page"
	"github.com/weir/weir/internal/service/query"
	"github.com/weir/weir/internal/service/watch"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/topology"
)

const (
	token  = "open sesame"
	markup = "<img src=x onerror=alert(1)>"
	shop   = `
name: shop
timezone: Asia/Tokyo
sources:
  sales: {fields: {ts: time, item: string, id: int, price: decimal(6)}, time: ts, lateness: 0s, idle: never}
alerts:
  rush: {from: sold, when: n > 1}
reports:
  sold: {from: sales, by: [item], window: 1m, columns: {n: count(*), last: max(id)}}
  takings_under_a_name_that_is_far_too_long_for_any_narrow_screen: {from: sales, columns: {paid: sum(price)}}
`
)

// A site is a job that runs on a topic of two partitions, with its page.
type site struct {
	*testing.T
	port     string
	topic    string
	producer *kgo.Client
	stopHTTP func()
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func startSite(t *testing.T, text string) *site {
	prefix, conn := kafkatest.Prefix(t), []kgo.Opt{kgo.SeedBrokers(kafkatest.Brokers(t)...)}
	s := &site{T: t, topic: prefix + "sales"}
	job, err := topology.Parse("shop.yaml", []byte(text), os.LookupEnv)
	s.must(err)
	s.producer, err = kgo.NewClient(conn[0], kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.must(err)
	t.Cleanup(s.producer.Close)

	service := engine.NewService(job, engine.Options{Tuning: engine.Tuning{Shards: 2}, Conn: conn, Prefix: prefix, StateDir: t.TempDir(), InstanceID: "weir-0"})
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- service.Run(ctx) }()
	t.Cleanup(func() { stop(); s.must(<-done) })

	watcher, log := watch.New(job, watch.Options{Conn: conn, Prefix: prefix}), slog.New(slog.DiscardHandler)
	t.Cleanup(watcher.Close)
	o := httpserver.Options{Metrics: http.NotFoundHandler(), Token: token, Logger: log, Routes: page.API{Watcher: watcher, Ready: service.Ready}.Routes()}
	o.Routes["GET /api/reports/{name}"] = query.NewServer(func() (*plan.Job, *engine.View) { return job, service.View() }, query.Options{Token: token, Logger: log}).ServeReport
	o.PageHeader, o.Page = page.Document()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	s.stopHTTP = httpserver.Serve(listener, o)
	t.Cleanup(s.stopHTTP)
	return s
}

func (s *site) send(partition int32, value string) {
	s.must(s.producer.ProduceSync(s.Context(), &kgo.Record{Topic: s.topic, Partition: partition, Value: []byte(value)}).FirstErr())
}

func (s *site) sell(partition int32, at, item string) {
	s.send(partition, fmt.Sprintf(`{"ts":"2020-03-01T%s+09:00","item":%q,"id":9223372036854775807,"price":1.000001}`, at, item))
}

func TestThePageInChromium(t *testing.T) {
	b := openBrowser(t)
	text := shop
	for i := range 38 {
		text += fmt.Sprintf("  report_%d: {from: sales, by: [item], window: 1h, columns: {n: count(*)}, to: none}\n", i)
	}
	s := startSite(t, text)
	b.do(chromedp.Navigate("http://127.0.0.1:" + s.port + "/"))
	b.await("main", "needs a token")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), token+"\r"))

	b.await("#verdict", "Waiting for the topic "+s.topic)
	_, err := kadm.NewClient(s.producer).CreateTopic(t.Context(), 2, 1, nil, s.topic)
	s.must(err)
	b.await("#verdict", "Waiting for the first record")
	b.await("#instances", "weir-0", "partitions 0–1 of sales", "shards 0–1")

	s.sell(1, "10:00:01", markup)
	s.sell(0, "10:00:02", markup)
	s.send(0, "<script>alert(2)</script>")
	s.sell(0, "10:01:30", "pear")
	b.await("#verdict", "Partition 1 of sales is holding the 2020-03-01 10:00–10:01 window open", "It has had no record since", "1 min 29 s behind", "idle: never")
	b.await(".lane.holding", "10:00:01", "silent")
	b.await("[data-result=sold]", "Open windows so far", markup, "pear", "Partition 1 of sales holds")
	b.await("#rejects", "decode", "<script>alert(2)</script>", "partition 0, offset 1")

	s.sell(1, "10:01:31", "pear")
	b.await("[data-result=sold]", "2020-03-01 10:00–10:01 · 1 row", markup, "9,223,372,036,854,775,807")
	b.await("#alerts", "firing", markup)
	b.await("[data-result^=takings]", "4.000004")
	b.click("[data-result=sold] th:last-child button")
	b.await("[data-result=sold] figcaption", "last")
	b.click("[data-result=sold] .tabs button:last-child")
	b.await("[data-result=sold]", "10:01–10:02 so far", "pear")
	if got := b.evaluate("document.querySelectorAll('#page img, #page script').length"); got != "0" {
		t.Errorf("the data became %s elements", got)
	}
	if got := b.evaluate("performance.getEntriesByType('resource').some(r => r.name.includes('report_37'))"); got != "false" {
		t.Error("a report that is out of view was asked for")
	}

	s.sell(0, "10:02:00", "plum")
	s.sell(1, "10:02:00", "plum")
	b.await("#alerts", "resolved")
	b.do(chromedp.EmulateViewport(375, 700))
	if got := b.evaluate("document.documentElement.scrollWidth <= innerWidth"); got != "true" {
		t.Error("the page is wider than a narrow screen")
	}

	b.do(chromedp.Navigate("http://" + foreignHost + ":" + s.port + "/"))
	b.await("main", "needs a token")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), "wrong\r"))
	b.await("main", "That is not the token")
	b.evaluate("document.querySelector('#token').value = ''")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), token+"\r"))
	b.await("#instances", "weir-0")
	b.do(chromedp.Reload())
	b.await("#instances", "weir-0")
	if seen := b.evaluate("[location.href, ...performance.getEntries().map(e => e.name)]"); strings.Contains(seen, "sesame") {
		t.Errorf("the token is in a URL: %s", seen)
	}

	s.stopHTTP()
	b.await(".top", "Weir does not answer")
}
