//go:build unix

package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/testkit/amtest"
	"github.com/weir/weir/internal/testkit/pgtest"
)

// A mailbox is an HTTP server that keeps the bodies that it takes. It refuses those that hold "bad".
type mailbox struct {
	*httptest.Server
	mu     sync.Mutex
	bodies []string
}

func newMailbox(t *testing.T) *mailbox {
	m := &mailbox{}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || strings.Contains(string(body), "bad") {
			http.Error(w, "not that one", http.StatusBadRequest)
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.bodies = append(m.bodies, string(body))
	}))
	t.Cleanup(m.Close)
	return m
}

// all returns a path of each body, as gjson writes it.
func (m *mailbox) all(path string) (values []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, body := range m.bodies {
		values = append(values, gjson.Get(body, path).String())
	}
	return values
}

func (s *site) awaitLines(what string, got func() []string, want ...string) {
	s.Helper()
	s.await(func(context.Context) error {
		if lines := got(); !slices.Equal(lines, want) {
			return fmt.Errorf("%s: got %q, want %q", what, lines, want)
		}
		return nil
	})
}

func (p *process) address() string {
	p.awaitLog(`http=\S+`)
	return regexp.MustCompile(`http=(\S+)`).FindStringSubmatch(p.log())[1]
}

// gauges returns the samples of /api/metrics whose names start so.
func gauges(address, prefix string) func() []string {
	return func() (samples []string) {
		answer, err := http.Get("http://" + address + "/api/metrics")
		if err != nil {
			return []string{err.Error()}
		}
		defer func() { _ = answer.Body.Close() }()
		text, _ := io.ReadAll(answer.Body) // the test compares it
		return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return !strings.HasPrefix(line, prefix) })
	}
}

func sendingExample(s *site) (job, calls string) {
	folder, err := filepath.Abs("../examples/sending")
	s.must(err)
	return filepath.Join(folder, "job.yaml"), filepath.Join(folder, "calls.csv")
}

func TestTheRecipesForSending(t *testing.T) {
	s, db, slack := newSite(t), pgtest.Start(t), newMailbox(t)
	job, calls := sendingExample(s)
	text, err := os.ReadFile(job)
	s.must(err)
	unset := s.instance("a", string(text))
	unset.command("run").expectExit(2, `failing cannot be sent to slack: the URL is empty`)

	a := unset.with("DATABASE_URL="+db.URL, "SLACK_URL="+slack.URL)
	a.command("feed", job, calls).expectExit(0)
	a.drain()
	if got, want := slack.all("text"), []string{"<!here> checkout is firing, with 1 errors in 2 calls", "checkout is resolved, with 0 errors in 1 calls"}; !slices.Equal(got, want) {
		t.Errorf("Slack got %q", got)
	}
	s.must(compare("the table", db.Query("select * from api_totals"), []string{"checkout|3|2025-03-03 09:01:02+00", "search|3|2025-03-03 09:01:30+00"}))
	p := a.start()
	s.awaitLines("the gauges", gauges(p.address(), "api_health_slowest"), `api_health_slowest_ms{service="checkout"} 110`, `api_health_slowest_ms{service="search"} 61.5`)
	p.stop()
}

func TestDevAndLocalSendNothing(t *testing.T) {
	t.Parallel()
	port, slack := freePorts(t), newMailbox(t)
	s := siteOn(t, []string{loopback(port)})
	job, calls := sendingExample(s)
	secret := slack.URL + "/services/t0ps3cr3t"
	dev := instance{site: s, name: "dev", binary: releaseBinary}.with("WEIR_HTTP_ADDR=127.0.0.1:0", "TMPDIR="+s.dir, "SLACK_URL="+secret)
	p := dev.spawn(false, []string{"dev", job, calls, "--port", fmt.Sprint(port)})
	p.awaitLog(`failing would send to slack: .*checkout is firing`)
	p.awaitLog(`totals would send to postgres: .* api_totals`)
	p.stop()
	local, plan := dev.command("local", job, calls), dev.command("plan", job)
	local.expectExit(0)
	plan.expectExit(0)
	if told := p.log() + local.log() + plan.log(); !matches(`(?s)Nothing is sent.*sends to slack`, told) || strings.Contains(told, "t0ps3cr3t") || slack.all("text") != nil {
		t.Errorf("Slack got %q, and the commands said:\n%s", slack.all("text"), told)
	}
}

func TestPostgresIsExactThroughKills(t *testing.T) {
	s, db := newShop(t, 2), pgtest.Start(t)
	const to = `send: {postgres: "${DATABASE_URL}"}}`
	job := shop(strings.TrimSuffix(totals, "}")+", "+to) + "\nstreams:\n  copies: {from: sales, " + to
	members := []instance{s.instance("a", job).with("DATABASE_URL=" + db.URL), s.instance("b", job).with("DATABASE_URL=" + db.URL)}
	running, sent := []*process{members[0].start(), members[1].start()}, 0
	for round := range 3 {
		before, _ := db.TryQuery("select count(*) from copies") // at first there is no table
		s.await(func(context.Context) error {
			sales := make([]string, 200)
			for i := range sales {
				sent++
				sales[i] = sale(1, fmt.Sprint("item", sent%7), sent)
			}
			s.send("sales", int32(sent/200%2), sales...)
			if now, err := db.TryQuery("select count(*) from copies"); err != nil || now[0] == "0" || slices.Equal(now, before) {
				return fmt.Errorf("no rows arrive: %v", err)
			}
			return nil
		})
		time.Sleep(time.Duration(round) * 70 * time.Millisecond) // the faults hit different steps
		if round == 1 {
			db.Restart()
			continue
		}
		for i, p := range running {
			p.kill()
			running[i] = members[i].start()
		}
	}
	for _, p := range running {
		p.stop()
	}
	members[0].drain()
	s.must(compare("the tables", db.Query("select count(*), count(distinct n), sum(n), (select sum(sold) from totals) from copies"),
		[]string{fmt.Sprintf("%d|%[1]d|%d|%[2]d", sent, sent*(sent+1)/2)}))
}

func TestATargetThatIsDownShowsOnEveryInstanceAndHoldsNothingBack(t *testing.T) {
	s, hook, down := newShop(t, 1), newMailbox(t), newMailbox(t)
	down.Close()
	a := s.instance("a", shop(strings.TrimSuffix(totals, "}")+`, send: [{webhook: "${DOWN}"}, {webhook: "`+hook.URL+`"}]}`)).with("DOWN=" + down.URL + "/t0ps3cr3t")
	s.send("sales", 0, sale(1, "apple", 1), sale(2, "bad", 2))
	p := a.start()
	s.awaitLines("the webhook", func() []string { return hook.all("item") }, "apple")
	s.eventually("shop.rejects", reasons, "send totals")
	reject := s.read("shop.rejects")[0]
	if got := header(reject, "weir-error") + " " + header(reject, "weir-topic") + " " + string(reject.Value); got !=
		"webhook-2: status 400 Bad Request: not that one "+s.prefix+`shop.totals {"item":"bad","sold":2}` {
		t.Errorf("rejected %s", got)
	}
	var page []byte
	s.await(func(context.Context) error {
		answer, err := http.Get("http://" + p.address() + "/api/page")
		if err != nil {
			return err
		}
		page, _ = io.ReadAll(answer.Body) // it is checked below
		s.must(answer.Body.Close())
		failing, healthy := gjson.GetBytes(page, "senders.0"), gjson.GetBytes(page, "senders.1").Raw
		if failing.Get("lag").Int() < 2 || !strings.Contains(failing.Get("error").Str, "refused") || healthy != `{"node":"totals","target":"webhook-2","lag":0}` {
			return fmt.Errorf("the page has %s", gjson.GetBytes(page, "senders"))
		}
		return nil
	})
	if p.stop(); strings.Contains(p.log()+string(page), "t0ps3cr3t") {
		t.Errorf("the secret is in the log or on the page:\n%s\n%s", p.log(), page)
	}
}

func TestEveryTargetFollowsAChangingViewAndItsAlert(t *testing.T) {
	s, db, manager := newShop(t, 1), pgtest.Start(t), amtest.Start(t)
	rows, alerts, chat := newMailbox(t), newMailbox(t), newMailbox(t)
	database := `{postgres: "` + db.URL + `"}`
	a := s.instance("a", shop(totals)+`
views:
  best:
    sql: select item, sold from totals order by sold desc limit 2
    send: [prometheus, `+database+`, {webhook: "`+rows.URL+`"}]
  amounts:
    sql: select sold // 10 as tens from totals
    send: `+database+`
alerts:
  rush:
    from: best
    when: sold < 10
    send:
      - prometheus
      - `+database+`
      - alertmanager: `+manager.URL+`
      - {webhook: "`+alerts.URL+`", body: "json_object('text', item || ' ' || alert_state)"}
      - {slack: "`+chat.URL+`", text: "item || ' ' || alert_state"}`)
	query := func(sql string) func() []string {
		return func() []string {
			rows, _ := db.TryQuery(sql) // at first there is no table
			return rows
		}
	}
	firing := func() (items []string) {
		for _, alert := range manager.Alerts() {
			items = append(items, alert.Labels["item"]+" "+alert.Annotations["sold"])
		}
		return items
	}
	p := a.start()
	s.send("sales", 0, sale(1, "apple", 12), sale(2, "pear", 3))
	s.awaitLines("best", query("select * from best order by 1"), "apple|12", "pear|3")
	s.awaitLines("Alertmanager", firing, "pear 3")
	s.awaitLines("the gauges", gauges(p.address(), "shop_rush"), `shop_rush_firing{item="pear"} 1`, `shop_rush_sold{item="pear"} 3`)

	s.send("sales", 0, sale(3, "plum", 15))
	s.awaitLines("best", query("select * from best order by 1"), "apple|12", "plum|15")
	s.awaitLines("amounts", query("select tens from amounts order by 1"), "0", "1", "1")
	s.awaitLines("rush", query("select item, alert_state from rush order by 2"), "pear|firing", "pear|resolved")
	s.awaitLines("the gauges", gauges(p.address(), "shop_"), `shop_best_sold{item="apple"} 12`, `shop_best_sold{item="plum"} 15`)
	s.awaitLines("Alertmanager", firing)
	for _, box := range []*mailbox{alerts, chat} {
		s.awaitLines("the messages", func() []string { return box.all("text") }, "pear firing", "pear resolved")
	}
	s.awaitLines("the webhook", func() []string {
		return slices.DeleteFunc(rows.all("@this"), func(body string) bool { return !strings.Contains(body, "pear") })
	}, `{"item":"pear","sold":3}`, `{"item":"pear","_deleted":true}`)

	s.send("sales", 0, sale(4, "plum", 10))
	s.awaitLines("amounts", query("select tens from amounts order by 1"), "0", "1", "2")
	p.stop()
	s.expect("shop.rejects", rejects)
}
