//go:build unix

package integration

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/integration/internal/proxy"
)

const stockedItems = 200

// stock sells each of many items once more, and waits until their totals have reached a number.
func (s *site) stock(total int) {
	s.Helper()
	var sales, want []string
	for item := range stockedItems {
		sales, want = append(sales, sale(1, fmt.Sprint("item", item), 1)), append(want, fmt.Sprint("item", item, " ", total))
	}
	s.send("sales", 0, sales...)
	s.eventually("shop.totals", latest, want...)
}

func (p *process) metric(name string) float64 {
	p.Helper()
	_, body := p.fetch(http.DefaultClient, "http://"+p.httpAddress()+"/metrics", "")
	found := regexp.MustCompile(`(?m)^` + name + `\{\S* (\S+)$`).FindStringSubmatch(body)
	if found == nil {
		p.Fatalf("%s has no metric %s", p.name, name)
	}
	value, err := strconv.ParseFloat(found[1], 64)
	p.must(err)
	return value
}

func (p *process) awaitMetric(name string, want float64) {
	p.Helper()
	p.await(func(context.Context) error {
		if got := p.metric(name); got != want {
			return fmt.Errorf("%s of %s is %v, want %v", name, p.name, got, want)
		}
		return nil
	})
}

// expectWarmTakeovers checks that no shard that the process owned had to wait for more than its last commits.
func (p *process) expectWarmTakeovers() {
	p.Helper()
	if p.metric("weir_restore_records_total") >= stockedItems/2 || strings.Contains(p.log(), "rebuilding") {
		p.Errorf("%s took a shard over before it had its state:\n%s", p.name, p.log())
	}
}

// holdRecords holds back an instance's fetches, but for the one with which it checks its rights at the start.
func holdRecords(network *proxy.Proxy) (release func()) {
	released := make(chan struct{})
	stop := network.Intercept(kmsg.Fetch, func(request kmsg.Request) proxy.Fate {
		if request.(*kmsg.FetchRequest).MaxBytes > 1 {
			<-released
		}
		return proxy.Deliver
	})
	return func() {
		close(released)
		stop()
	}
}

func TestShardsAreRestoredBeforeTheyMove(t *testing.T) {
	s := newShop(t, 1)
	a := s.instance("a", shop(totals)).start()
	s.stock(1)

	// While the newcomer cannot fetch, it gets no shard, and results go on.
	newcomer, network := s.instance("b", shop(totals)).proxied()
	release := holdRecords(network)
	b := newcomer.start()
	b.awaitMetric("weir_standby_shards", shards/2)
	if status, _ := b.fetch(http.DefaultClient, "http://"+b.httpAddress()+"/readyz", ""); status == http.StatusOK || a.metric("weir_assigned_shards") != shards {
		t.Error("the newcomer is ready, or has a shard, before it has restored any")
	}
	release()
	b.awaitMetric("weir_assigned_shards", shards/2)
	s.stock(2)

	a.stop()
	b.awaitMetric("weir_assigned_shards", shards)
	s.stock(3)
	b.expectWarmTakeovers()
	b.awaitMetric("weir_standby_shards", 0)
}

func TestAStandbyTakesOverFromALostMachine(t *testing.T) {
	s := newShop(t, 1)
	start := func(name string) *process { return s.instance(name, shop(totals)).with("WEIR_STANDBYS=1").start() }
	a := start("a")
	s.stock(1)
	b := start("b")
	b.awaitMetric("weir_assigned_shards", shards/2)
	s.stock(2)
	b.awaitMetric("weir_standby_warm_shards", shards/2)
	a.awaitMetric("weir_standby_warm_shards", shards/2)
	a.kill()
	s.stock(3)
	b.expectWarmTakeovers()
}

func TestAStopWaitsOnlySoLongForAHandOver(t *testing.T) {
	s := newShop(t, 1)
	a := s.instance("a", shop(totals)).with("WEIR_HANDOVER_TIMEOUT=1s").start()
	s.stock(1)
	slow, network := s.instance("b", shop(totals)).proxied()
	release := holdRecords(network)
	slow.start().awaitMetric("weir_standby_shards", shards/2)
	a.stop()
	a.awaitLog("stopping before the shards were restored")
	release()
	s.stock(2)
}

func TestInstancesThatStopTogetherDoNotWaitForEachOther(t *testing.T) {
	s := newShop(t, 1)
	var running []*process
	for _, name := range []string{"a", "b"} {
		running = append(running, s.instance(name, shop(totals)).with("WEIR_HANDOVER_TIMEOUT=1h").start())
	}
	s.stock(1)
	s.awaitSpread("shop", "sales", 1, "a", "b")
	for _, p := range running {
		p.mayExit.Store(true)
		p.signal(syscall.SIGTERM)
	}
	for _, p := range running {
		p.expectExit(0)
	}
	s.instance("a", shop(totals)).start()
	s.stock(2)
}
