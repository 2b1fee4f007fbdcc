//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/integration/internal/proxy"
)

func TestThePageTellsOfRejectsSendersAndAnOutage(t *testing.T) {
	b := openBrowserInTurn(t)
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(pollInterval))
	defer broker.Close()
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "resting", http.StatusServiceUnavailable) }))
	defer target.Close()
	s := siteOn(t, broker.ListenAddrs())
	s.createTopic("sales", 1)
	p := s.instance("a", shop(minutes, seconds, `hours: {from: sales, window: 1h, columns: {sold: sum(n)}, emit: updates, send: {webhook: "`+target.URL+`"}}`)).start()
	b.visit(p, "")

	s.send("sales", 0, `{"ts":1,"item":"rare","n":"many"}`)
	s.send("sales", 0, sales(3000, func(i int) string { return fmt.Sprint("garbage ", i) })...)
	b.await("#verdict.bad", "Every recent record of sales was rejected", "JSON", "Mend the producer")

	s.send("sales", 0, sale(90_000, "now", 1))
	s.send("sales", 0, sales(2000, func(i int) string { return sale(int64(i), "late", 1) })...)
	s.send("sales", 0, sales(200, func(int) string { return sale(90_000, "now", 1) })...)
	b.await("#verdict", "5,001 records rejected", "hours cannot be sent to webhook", "503")
	b.await("#senders", "failing", "503")
	b.await("[data-node=hours].bad", "not sent")
	b.checkLooks("trouble")
	b.click(".figure[href='#/rejects']")
	b.await("#rejects", "5,001 records · 3 causes", "late 2,000 records by hours, minutes and seconds", "decode 3,000 records", "decode 1 record by", `"many"`)
	b.checkLooks("rejects")

	b.visit(p, "#/")
	p.mayExit.Store(true)
	broker.Close()
	b.await("#verdict.bad", "Cannot reach Kafka since "+time.Now().UTC().Format("2006-"), "Check the brokers")
	b.expect("document.querySelector('.figure, .flowing')", "null")
	b.checkLooks("outage")
}

func TestThePageNamesAnInstanceThatIsLost(t *testing.T) {
	s, b := newBrowsedSite(t)
	s.createTopic("sales", 2)
	instance := func(name string) instance {
		return s.instance(name, shop(totals)).with("WEIR_STANDBYS=1", "WEIR_SESSION_TIMEOUT=12s")
	}
	stays, goes := instance("a").start(), instance("b").start()
	s.awaitSpread("shop", "sales", 2, "a", "b")
	s.send("sales", 0, sales(40, func(i int) string { return sale(1, fmt.Sprint("item", i), i) })...)
	b.visit(stays, "")
	b.await("[data-result=totals]", "of 40 rows")
	b.await("#instances", "2 instances", "standbys", "warm")
	b.await("#verdict.good", "Nothing is wrong")

	goes.freeze()
	b.await("#verdict.warn", "Instance b has not answered since", "lacks the rows of shards")
	b.visit(stays, "#/node/totals")
	b.await("#rows", "of at least", "Rows are missing")
	b.do(chromedp.Navigate("about:blank"))
	goes.kill()
	s.awaitSpread("shop", "sales", 2, "a")

	b.visit(stays, "")
	b.await("#verdict.warn", "Instance b has been gone since", "Its shards", "went to a")
	b.await("[data-result=totals]", "of 40 rows")
	b.checkLooks("instance")
}

func TestThePageTakesAStoppedInstanceForNoTrouble(t *testing.T) {
	s, b := newBrowsedSite(t)
	s.createTopic("sales", 2)
	stays := s.instance("a", shop(totals)).with("WEIR_STANDBYS=1").start()
	s.awaitSpread("shop", "sales", 2, "a") // as the group's leader, it misses no round
	goes := s.instance("b", shop(totals)).with("WEIR_STANDBYS=1").start()
	s.awaitSpread("shop", "sales", 2, "a", "b")
	s.send("sales", 0, sale(1, "apple", 1))
	b.visit(stays, "")
	b.await("#instances", "2 instances", "warm")
	goes.stop()
	b.await("#instances", "1 instance", "b stopped")
	b.await("#verdict.good", "Nothing is wrong")
	b.checkLooks("stopped")
}

func TestThePagesCountdownEndsOrNamesWhatHoldsIt(t *testing.T) {
	s, b := newBrowsedSite(t)
	s.createTopic("sales", 2)
	p := s.instance("a", shop(minutes)).with("IDLE=11s").start()
	b.visit(p, "")
	b.await("#instances", "shards 0–3")
	s.send("sales", 1, sale(50, "pear", 1))
	repeating, stop := context.WithCancel(s.ctx)
	defer stop()
	go func() {
		for tick := time.Tick(200 * time.Millisecond); repeating.Err() == nil; <-tick {
			s.client.Produce(repeating, &kgo.Record{Topic: s.prefix + "sales", Value: []byte(sale(55, "apple", 0))}, nil)
		}
	}()
	b.await("#verdict", "the 1970-01-01 00:00–00:01 window is still open", "Partition 0 of sales holds it", "does not turn idle")
	stop()
	b.await("#verdict", "the clock closes it in")
	b.await("#verdict.good", "All windows are closed")
	b.await("[data-result=minutes]", "00:00–00:01 · 2 rows")
}

func TestThePageShowsABackfill(t *testing.T) {
	s, b := newBrowsedSite(t)
	s.createTopic("sales", 1)
	s.send("sales", 0, sales(50, func(i int) string { return sale(1, "apple", i) })...)
	s.instance("a", shop(minutes)).drain()
	a, network := s.instance("a", shop(minutes, totals)).proxied()
	history := make(chan struct{})
	release := sync.OnceFunc(func() { close(history) })
	defer release()
	network.Intercept(kmsg.Fetch, func(request kmsg.Request) proxy.Fate {
		fetch := request.(*kmsg.FetchRequest)
		if len(fetch.Topics) == 1 && len(fetch.Topics[0].Partitions) == 1 && fetch.Topics[0].Partitions[0].FetchOffset == 0 && s.isSales(fetch.Topics[0]) {
			<-history
		}
		return proxy.Deliver
	})
	b.visit(a.start(), "")
	b.await("#backfills", "totals", "0% of 50 records read")
	b.await("[data-result=totals]", "no true rows yet")
	b.await("#verdict", "totals is catching up on history")
	b.checkLooks("backfill")
	release()
	b.await("[data-result=totals]", "apple 1,225")
}

func (s *site) isSales(asked kmsg.FetchRequestTopic) bool {
	topics, err := s.admin.ListTopics(s.ctx, s.prefix+"sales")
	return err == nil && (asked.Topic == s.prefix+"sales" || asked.TopicID == topics[s.prefix+"sales"].ID)
}

const csvShop = `
name: shop
sources:
  sales: {format: csv, fields: {item: string, n: int}}
reports:
  totals: {from: sales, by: [item], columns: {sold: sum(n)}}
`

var csvShopWithPrices = strings.NewReplacer("n: int", "n: int, price: float", "sum(n)", "sum(n * price)").Replace(csvShop)

func (s *site) dev() instance {
	return instance{site: s, name: "dev", binary: releaseBinary}.with("WEIR_HTTP_ADDR=127.0.0.1:0", "TMPDIR="+s.dir)
}

func TestThePageOfDevTriesSQL(t *testing.T) {
	b := openBrowserInTurn(t)
	port := freePorts(t)
	s := siteOn(t, []string{loopback(port)})
	s.prefix = ""
	job, file := s.writeFile("shop.yaml", csvShop), s.writeFile("sales.csv", "item,n\napple,1\npear,2\napple,4\n")
	p := s.dev().spawn(false, []string{"dev", job, file, "--port", fmt.Sprint(port)})
	p.awaitLog("The files are done")
	b.do(chromedp.Navigate(regexp.MustCompile(`see it +(\S+)`).FindStringSubmatch(p.log())[1]))
	b.click("a[href='#/sql']")
	b.await("#rows", "3 rows", "pear")
	ask := func(sql string) {
		b.evaluate("document.querySelector('#query').value = ''")
		b.press("#query", sql)
	}

	ask("select itme from sales")
	b.await("#fault", "itme", "item", "^")
	b.checkLooks("sql-fault")
	b.press("#fault button", kb.Enter)
	b.expect("document.activeElement.selectionStart", "7")
	ask("select * from '" + file + "'")
	b.await("#fault", "reads the job's nodes")
	const sql = "select item, 2 * sold as twice from totals"
	ask(sql)
	b.await("#rows", "2 rows", "apple 10")
	b.await("#keep", "views: my_view: | "+sql)
	s.send("sales", 0, "apple,100")
	b.await("#rows", "apple 210")
	b.checkLooks("sql")

	s.writeFile("shop.yaml", csvShop+b.evaluate("document.querySelector('#keep pre').textContent"))
	b.click(".back")
	b.await("[data-result=my_view]", "apple 210")
	s.writeFile("shop.yaml", csvShopWithPrices)
	b.await(".mistakes", `has no column "price"`, "No job is running")
}

func TestDevNamesAColumnThatAFileOrAnOpenPipeLacks(t *testing.T) {
	t.Parallel()
	s := siteOn(t, []string{loopback(freePorts(t))})
	const rows = "item,n\napple,1\n"
	job := s.writeFile("shop.yaml", csvShopWithPrices)
	s.dev().command("dev", job, s.writeFile("sales.csv", rows), "--port", "0").expectExit(1, `no column "price"`)

	binary, err := releaseBinary()
	s.must(err)
	pipe, writer, err := os.Pipe()
	s.must(err)
	defer func() { s.must(errors.Join(writer.Close(), pipe.Close())) }()
	_, err = io.WriteString(writer, rows)
	s.must(err)
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "dev", job, "-", "--port", "0")
	cmd.Stdin, cmd.Env = pipe, s.dev().env
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), `no column "price"`) {
		t.Errorf("with a pipe that stays open: %v\n%s", cmd.ProcessState, out)
	}
}

// testThePageUnderACLs grants what the job needs, and nothing for the page.
func testThePageUnderACLs(t *testing.T, k *securedKafka) {
	s := k.shop(t)
	b := openBrowser(t)
	s.grant(slices.Concat(documentedACLs(t), []acl{{"Topic", "shop.high", "Create", false}, {"Topic", "shop.high", "Write", false}, {"Topic", "shop.high", "DescribeConfigs", false}}))
	s.send("sales", 0, "a reject", sale(61, "apple", 1))
	b.visit(s.instance("a", shop(minutes, totals)+"\nalerts:\n  high: {from: minutes, when: sold > 1}").with(k.login("SCRAM-SHA-256", password)...).start(), "")
	b.await("#verdict.bad", "1 alert is firing", "rejects that the page cannot read", "Grant Weir’s user Read")
	b.await("[data-result=totals]", "apple 2", "pear 2")
	b.await("[data-result=minutes]", "so far", "Cannot read "+s.prefix+"shop.minutes")
	b.checkLooks("denied")
}
