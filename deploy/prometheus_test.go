package deploy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/weir/weir/internal/testkit/amtest"
	"github.com/weir/weir/internal/testkit/pgtest"
)

type rule struct{ Alert, Expr string }

func alertRules(t *testing.T) (rules []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal([]byte(read(t, "prometheus/alerts.yml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

func TestEveryAlertIsTestedAndInTheManual(t *testing.T) {
	tests, manual := read(t, "prometheus/alerts_test.yml"), read(t, "../docs/monitoring.md")
	for _, r := range alertRules(t) {
		if !strings.Contains(tests, "alertname: "+r.Alert+"\n") || !strings.Contains(manual, "| `"+r.Alert+"` |") {
			t.Errorf("%s lacks a test or a row in the manual", r.Alert)
		}
	}
}

func TestAlertRules(t *testing.T) {
	output(t, tool(t, "promtool", "check", "config", "prometheus/prometheus.yml"))
	output(t, tool(t, "promtool", "test", "rules", "prometheus/alerts_test.yml"))
}

// TestPrometheusScrapesCompose runs three replicas, and asks a real Prometheus all that the rules and the dashboard ask.
func TestPrometheusScrapesCompose(t *testing.T) {
	t.Parallel()
	lint, server := tool(t, "promtool", "check", "metrics"), tool(t, "prometheus")
	db, alertmanager := pgtest.Start(t), amtest.StartWith(t, read(t, "compose/alertmanager.yml"))
	replicas := composeUp(t, 3, db, alertmanager)
	p := prometheus(freeAddr(t))
	server.Args = append(server.Args, "--web.listen-address="+string(p), "--storage.tsdb.path="+t.TempDir(), "--config.file="+scrapeConfig(t, replicas, alertmanager))
	background(t, server)

	for _, query := range []string{
		"sum(up) == 4", "sum(weir_ready) == 3", "count(weir_source_assigned_partitions == 2) == 3",
		"sum(weir_assigned_shards) == max(weir_shards)", "sum(rate(weir_rows_written_total[1m])) > 0",
		"min(rate(weir_dispatcher_busy_seconds_total[1m])) > 0", "min(weir_rebalances_total) > 0",
		"sum(weir_state_disk_bytes) > 0", "sum(weir_state_unsaved_bytes) > 0",
		"time() - min(weir_source_watermark_timestamp_seconds) < 600",
	} {
		await(t, func() error { return p.expect(query, true) })
	}
	for _, r := range alertRules(t) {
		p.checkNames(t, r.Expr)
		if r.Alert != "WeirRebalancingOften" { // they have only just joined
			await(t, func() error { return p.expect(r.Expr, false) })
		}
	}
	for _, query := range append(dashboardQueries(t, "grafana/dashboard.json"), dashboardQueries(t, "grafana/results.json")...) {
		if strings.HasPrefix(query, "select ") {
			awaitRows(t, db, query)
			continue
		}
		p.checkNames(t, query)
		await(t, func() error { return p.expect(strings.Replace(query, " > 0", " >= 0", 1), true) })
	}

	text, err := get("http://"+replicas[0]+"/metrics", "")
	must(t, err)
	lint.Stdin = strings.NewReader(text)
	output(t, lint)
}

func awaitRows(t *testing.T, db *pgtest.Server, query string) {
	t.Helper()
	await(t, func() error {
		if rows, err := db.TryQuery(query); len(rows) == 0 {
			return fmt.Errorf("%s gives no rows: %v", query, err)
		}
		return nil
	})
}

// scrapeConfig is the Compose file's, at a quicker pace, and with a list in place of Docker's DNS.
func scrapeConfig(t *testing.T, targets []string, alertmanager *amtest.Server) string {
	rules, err := filepath.Abs("prometheus/alerts.yml")
	must(t, err)
	config, _, _ := strings.Cut(read(t, "prometheus/prometheus.yml"), "dns_sd_configs:")
	config = strings.NewReplacer("alerts.yml", rules, "scrape_interval: 5s", "scrape_interval: 500ms",
		"weir:8080", targets[0], "alertmanager:9093", strings.TrimPrefix(alertmanager.URL, "http://")).Replace(config)
	config += fmt.Sprintf("static_configs: [{targets: ['%s']}]\n", strings.Join(targets, "', '"))
	path := filepath.Join(t.TempDir(), "prometheus.yml")
	must(t, os.WriteFile(path, []byte(config), 0o666))
	return path
}

// dashboardQueries have the variables filled in.
func dashboardQueries(t *testing.T, path string) (queries []string) {
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, RawSQL, LegendFormat string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, path)), &dashboard))
	variables := strings.NewReplacer("$namespace", ".*", `="$job_name"`, `=~".*api-stats"`, "$__rate_interval", "1m",
		"$__timeFilter(start)", "start > now() - interval '15 minutes'")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query := variables.Replace(target.Expr + target.RawSQL)
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				query = fmt.Sprintf(`(%s) and on (%[2]s) {%[2]s!=""}`, query, label[1]) // empty unless the result has the label
			}
			queries = append(queries, query)
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

// prometheus is a server's address.
type prometheus string

// expect runs a query, which should have a result or none.
func (p prometheus) expect(query string, some bool) error {
	body, err := get("http://"+string(p)+"/api/v1/query?query="+url.QueryEscape(query), "")
	if err != nil {
		return err
	}
	var reply struct {
		Data struct{ Result []json.RawMessage }
	}
	if err := json.Unmarshal([]byte(body), &reply); err != nil {
		return err
	}
	if len(reply.Data.Result) > 0 != some {
		return fmt.Errorf("%s gives %s", query, reply.Data.Result)
	}
	return nil
}

var (
	metricName = regexp.MustCompile(`\b(weir|process|go)_\w+`)
	labelList  = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
)

// checkNames finds what a result cannot show: a misspelt name leaves an alert silent.
func (p prometheus) checkNames(t *testing.T, query string) {
	t.Helper()
	for _, list := range labelList.FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(list[1], ", ") {
			if label != "namespace" && p.expect(fmt.Sprintf(`{%s!=""}`, label), true) != nil { // only Kubernetes gives that
				t.Errorf("no series has the label %s, in %s", label, query)
			}
		}
	}
	for _, name := range metricName.FindAllString(query, -1) {
		if p.expect(name, true) != nil {
			t.Errorf("no series is named %s, in %s", name, query)
		}
	}
}
