//go:build unix

package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/integration/internal/proxy"
)

// Requests whose records Kafka has not acknowledged at SIGTERM are answered once it has.
func TestIngestFinishesAcceptedRequestsOnStop(t *testing.T) {
	s := newSite(t) // without the source's topic, which ingest creates
	job := strings.Replace(shop(totals), "    time: ts\n", "    time: ts\n    ingest: true\n", 1)
	a, network := s.instance("a", job).with("WEIR_HTTP_TOKEN=secret").proxied()
	p := a.start()
	p.awaitLog(`http=\S+`)
	url := "http://" + regexp.MustCompile(`http=(\S+)`).FindStringSubmatch(p.log())[1] + "/api/ingest/sales"
	post := func(token, body string) error {
		request, _ := http.NewRequestWithContext(s.ctx, http.MethodPost, url, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", response.Status, answer)
		}
		return nil
	}
	if err := post("wrong", sale(1, "apple", 100)); err == nil || !strings.HasPrefix(err.Error(), "401") {
		t.Fatalf("with a wrong token: %v", err)
	}
	s.await(func(context.Context) error { return post("secret", sale(1, "apple", 1)) })
	s.eventually("shop.totals", latest, "apple 1")

	reached, released := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	defer network.Intercept(kmsg.Produce, func(request kmsg.Request) proxy.Fate {
		if request.(*kmsg.ProduceRequest).TransactionID == nil {
			reach()
			<-released
		}
		return proxy.Deliver
	})()
	var early atomic.Bool
	early.Store(true)
	answered := make(chan error, 1)
	go func() {
		err := post("secret", "["+sale(2, "apple", 10)+","+sale(3, "pear", 2)+"]")
		if early.Load() {
			err = fmt.Errorf("answered before Kafka had the records: %v", err)
		}
		answered <- err
	}()
	s.awaitClosed(reached, "the records to be produced")
	p.mayExit.Store(true)
	p.signal(syscall.SIGTERM)
	time.Sleep(time.Second) // for an exit, were it allowed
	early.Store(false)
	close(released)
	s.must(<-answered)
	p.expectExit(0)
	a.drain()
	s.expect("shop.totals", latest, "apple 11", "pear 2")
}
