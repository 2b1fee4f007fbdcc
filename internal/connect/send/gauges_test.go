package send_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/internal/connect/send"
)

func (in instance) samples() (samples []string) {
	page := httptest.NewRecorder()
	in.gauges.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	for line := range strings.Lines(page.Body.String()) {
		if !strings.HasPrefix(line, "#") {
			samples = append(samples, strings.TrimSpace(line))
		}
	}
	return samples
}

func TestEveryInstanceHasTheCurrentRows(t *testing.T) {
	t.Parallel()
	r := newRig(t, totalsNodes+"prometheus", "")
	r.write(total(`"oslo"`, 1), total(`"oslo"`, 2), total(`"a\"\\\n"`, 3), total(`null`, 4), total(`""`, 5), total(`"rome"`, 6),
		`{"shop":"none"} => {"shop":"none","sold":null}`, `{"item":"of an earlier key"} => {"item":"x","sold":7}`, `{"shop":"x"} => junk`)
	a, b := r.start(), r.start()
	r.write(gone(`"rome"`))
	for _, in := range []instance{a, b} {
		r.await(in.samples, `shop_out_sold{shop=""} 4`, `shop_out_sold{shop="\"\""} 5`, `shop_out_sold{shop="a\"\\\n"} 3`, `shop_out_sold{shop="oslo"} 2`)
	}
	r.equal(r.rejects())
}

func TestGaugesShowTheLastClosedWindow(t *testing.T) {
	t.Parallel()
	r := newRig(t, `
views:
  out:
    sql: select time_bucket(interval '1 minute', ts) as minute, sum(price) as "€ taken", count(*) from sales group by minute, shop
    emit: updates
    send: prometheus`, "")
	row := func(minute int, shop string, n int) string {
		at := fmt.Sprintf(`"minute":"1970-01-01T00:%02d:00Z"`, minute)
		return fmt.Sprintf(`{%s,"shop":%q} => {%[1]s,"€ taken":%[3]d.50,"count_star()":%[3]d}`, at, shop, n)
	}
	end := fmt.Sprintf(`weir_shown_window_end_timestamp_seconds{job_name="%sshop",job_node="out"} `, r.options.Prefix)
	r.write("final "+row(0, "rome", 1), "final "+row(1, "oslo", 2), row(2, "oslo", 3))
	in := r.start()
	r.await(in.samples, `shop_out_count_star{shop="oslo"} 2`, `shop_out_taken{shop="oslo"} 2.5`, end+"120")
	r.write("final " + row(2, "rome", 4))
	r.await(in.samples, `shop_out_count_star{shop="rome"} 4`, `shop_out_taken{shop="rome"} 4.5`, end+"180")
}

func TestGaugesOfAnAlertAreThoseThatFire(t *testing.T) {
	t.Parallel()
	r := newRig(t, alertNodes+"prometheus", "")
	r.write(alertRow(`"oslo"`, "firing", 9), alertRow(`"rome"`, "firing", 8), alertRow(`"rome"`, "resolved", 1))
	r.await(r.start().samples, `shop_out_firing{shop="oslo"} 1`, `shop_out_sold{shop="oslo"} 9`)
}

func TestANodeWithTooManyRowsIsLeftOutUntilItShrinks(t *testing.T) {
	t.Parallel()
	r := newRig(t, totalsNodes+"prometheus", "")
	var rows []string
	for i := range 50_001 {
		rows = append(rows, total(fmt.Sprintf(`"%d"`, i), 1))
	}
	r.write(rows...)
	in := r.start()
	r.until("the failure", func() bool { return in.metric("weir_send_failing") == 1 })
	r.equal(in.samples())
	r.write(gone(`"7"`))
	r.until("the rows", func() bool { return in.metric("weir_send_failing") == 0 && len(in.samples()) == 50_000 })
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	taken := send.Names{"alertname": true}
	var got []string
	for _, name := range []string{"api-stats_p99", "sum(ms)", "sum_ms", "9 lives", "__name__", "地区", "城市", "alertname", "a_"} {
		got = append(got, taken.Take(name))
	}
	if want := "api_stats_p99 sum_ms sum_ms_2 _9_lives _name__ _ _2 alertname_2 a_"; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
