//go:build unix

package integration

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/certtest"
)

type reportPage struct {
	Rows        []json.RawMessage
	Next        *string
	Unavailable []int
}

func (p *process) httpAddress() string {
	p.Helper()
	p.awaitLog(`http=\S+ `)
	return regexp.MustCompile(`http=(\S+) `).FindStringSubmatch(p.log())[1]
}

func (p *process) query(path string) (status int, body string) {
	p.Helper()
	return p.fetch(http.DefaultClient, "http://"+p.httpAddress()+"/api/reports/"+path, "")
}

func (p *process) fetch(client *http.Client, url, token string) (status int, body string) {
	p.Helper()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	p.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	resp, err := client.Do(request)
	p.must(err)
	text, err := io.ReadAll(resp.Body)
	p.must(err)
	p.must(resp.Body.Close())
	return resp.StatusCode, string(text)
}

// awaitRows reads all the pages of a query, three rows at a time, until they are the wanted rows in order.
func (p *process) awaitRows(path string, want ...string) {
	p.Helper()
	p.await(func(context.Context) error {
		var got []string
		for after := ""; ; {
			var page reportPage
			status, body := p.query(path + "&limit=3" + after)
			if err := json.Unmarshal([]byte(body), &page); err != nil || status != http.StatusOK || len(page.Unavailable) > 0 || len(page.Rows) > 3 {
				return fmt.Errorf("%s: %d %s", path, status, body)
			}
			for _, row := range page.Rows {
				got = append(got, brief(row))
			}
			if page.Next == nil {
				break
			}
			after = "&after=" + *page.Next
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s: got %q, want %q", path, got, want)
		}
		return nil
	})
}

func TestAnyInstanceAnswersForAllShards(t *testing.T) {
	s := newShop(t, 2)
	job := shop(minutes, totals,
		`sizes: {from: sales, by: {item: item, big: n > 5}, columns: {sales: count(*)}, having: sales < 2, to: none}`,
		`hops: {from: sales, by: [item], where: item between 'a' and 'b', window: {size: 2m, every: 1m}, columns: {different: count(distinct n)}}`,
		`visits: {from: sales, by: [item], where: item between 'a' and 'b', window: {session: 5m}, columns: {sold: sum(n)}}`,
		`best: {from: sales, by: [item], columns: {sold: sum(n)}, order: sold desc, limit: 4}`)
	a, b := s.instance("a", job).with("WEIR_SESSION_TIMEOUT=1m").start(), s.instance("b", job).with("WEIR_SESSION_TIMEOUT=1m").start()
	s.awaitSpread("shop", "sales", 2, "a", "b")
	s.send("sales", 0, sale(1, "a", 1), sale(2, "b", 2), sale(3, "c", 3), sale(4, "=d", 4), `{"ts":5,"n":9}`, sale(61, "a", 6), sale(62, "b", 2))
	s.send("sales", 1, sale(1, "e", 5), sale(2, "f", 6))

	for _, p := range []*process{a, b} {
		p.awaitRows("totals?", "=d 4", "a 7", "b 4", "c 3", "e 5", "f 6", "null 9")
		p.awaitRows("totals?item=a", "a 7")
		p.awaitRows("totals?null=item", "null 9")
		p.awaitRows("totals?by.item=none")
		p.awaitRows("minutes?", "0 60 =d 4", "0 60 a 1", "0 60 b 2", "0 60 c 3", "0 60 e 5", "0 60 f 6", "0 60 null 9", "60 120 a 6", "60 120 b 2")
		p.awaitRows("minutes?item=b", "0 60 b 2", "60 120 b 2")
		p.awaitRows("sizes?big=false", "=d false 1", "a false 1", "c false 1", "e false 1")
		p.awaitRows("hops?", "-60 60 a 1", "-60 60 b 1", "0 120 a 2", "0 120 b 1", "60 180 a 1", "60 180 b 1")
		p.awaitRows("visits?", "1 361 a 7", "2 362 b 4")
		p.awaitRows("best?", "null 9 1", "a 7 2", "f 6 3", "e 5 4")
		p.awaitRows("best?item=f", "f 6 3")
	}
	for path, want := range map[string]string{
		"totals?format=csv&limit=2": "200 item,sold\n\"'=d\",4\na,7\n",
		"total":                     `404 {"error":"the job has no report \"total\"; did you mean \"totals\"?"}`,
		"totals?sold=4":             `400 {"error":"\"sold\" is no parameter, and not in the by of totals: [item]"}`,
		"sizes?big=perhaps":         `400 {"error":"big is of type bool, and \"perhaps\" is not"}`,
		"totals?after=%21":          `400 {"error":"after must be`,
		"totals?limit=0":            `400 {"error":"limit must be`,
	} {
		if status, body := a.query(path); !strings.HasPrefix(fmt.Sprint(status, " ", body), want) {
			t.Errorf("%s: got %d %s, want %s", path, status, body, want)
		}
	}

	b.freeze()
	var page reportPage
	_, body := a.query("totals?partial=true")
	if s.must(json.Unmarshal([]byte(body), &page)); len(page.Unavailable) != shards/2 {
		t.Errorf("with half the shards frozen: %s", body)
	}
	b.kill()
	for path, want := range map[string]int{
		"totals": http.StatusServiceUnavailable, "totals?format=csv": http.StatusServiceUnavailable,
		"totals?partial=false": http.StatusServiceUnavailable, "totals?format=csv&partial=true": http.StatusOK,
	} {
		if status, body := a.query(path); status != want {
			t.Errorf("%s without half the shards: %d %s", path, status, body)
		}
	}
	s.instance("b", job).start() // at another address
	a.awaitRows("totals?", "=d 4", "a 7", "b 4", "c 3", "e 5", "f 6", "null 9")
}

func TestInstancesWithATokenAndTLS(t *testing.T) {
	s := newShop(t, 2)
	cert, key := certtest.SelfSigned(t)
	secured := []string{"WEIR_HTTP_TOKEN=secret", "WEIR_HTTP_TLS_CERT=" + cert, "WEIR_HTTP_TLS_KEY=" + key}
	a := s.instance("a", shop(totals)).with(secured...).start()
	s.instance("b", shop(totals)).with(secured...).start()
	s.awaitSpread("shop", "sales", 2, "a", "b")
	s.send("sales", 0, sale(1, "a", 1), sale(2, "b", 2), sale(3, "c", 3), sale(4, "d", 4))

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cert))
	client, site := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}, "https://"+a.httpAddress()
	a.await(func(context.Context) error {
		if status, body := a.fetch(client, site+"/api/reports/totals?format=csv", "secret"); body != "item,sold\na,1\nb,2\nc,3\nd,4\n" {
			return fmt.Errorf("%d %s", status, body)
		}
		return nil
	})
	for path, want := range map[string]int{"/": 401, "/api/page": 401, "/api/reports/totals": 401, "/metrics": 200, "/healthz": 200} {
		if status, _ := a.fetch(client, site+path, ""); status != want {
			t.Errorf("%s without the token: status %d, want %d", path, status, want)
		}
	}
	s.instance("probe", shop(totals)).with(append(secured, "WEIR_HTTP_ADDR="+a.httpAddress())...).command("health").expectExit(0, "healthy")
}

func TestChangingNodesAreQueriedOnAnyInstance(t *testing.T) {
	s := newShop(t, 2)
	const job = `
name: shop
sources:
  sales: {fields: {item: string, n: int}, changes: upsert, key: [item]}
views:
  parity: select n % 2 as odd, sum(n) as sold from sales group by all
`
	a, b := s.instance("a", job).start(), s.instance("b", job).start()
	s.awaitSpread("shop", "sales", 2, "a", "b")
	s.send("sales", 0, sale(1, "a", 1), sale(1, "b", 2), sale(1, "c", 3), sale(1, "d", 4), sale(1, "a", 6))
	for _, p := range []*process{a, b} {
		p.awaitRows("sales?", "a 6", "b 2", "c 3", "d 4")
		p.awaitRows("sales?item=c", "c 3")
		p.awaitRows("parity?", "0 12", "1 3")
		p.awaitRows("parity?odd=1", "1 3")
	}
}
