package send_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/amtest"
)

// firing returns what the real Alertmanager has, as its labels and one annotation.
func (r *rig) firing(server *amtest.Server) func() []string {
	return func() (alerts []string) {
		for _, a := range server.Alerts() {
			if a.Labels["job_name"] != r.options.Prefix+"shop" {
				r.Fatalf("got %v", a)
			}
			delete(a.Labels, "job_name")
			alerts = append(alerts, fmt.Sprint(a.Labels, " ", a.Annotations["sold"]))
		}
		return slices.Sorted(slices.Values(alerts))
	}
}

func TestAlertsFireResolveAndOutliveRestarts(t *testing.T) {
	t.Parallel()
	server := amtest.Start(t)
	r := newRig(t, alertNodes+`{alertmanager: "${URL}/", labels: {severity: page}}`, server.URL)
	const labels = "map[alertname:out severity:page"
	r.write(alertRow(`"oslo"`, "firing", 9), alertRow(`null`, "firing", 8), alertRow(`""`, "firing", 7), alertRow(`"a\"b\n}"`, "firing", 6),
		alertRow(`"past"`, "firing", 9), alertRow(`"past"`, "resolved", 1))
	in := r.start()
	r.await(r.firing(server), labels+` shop:""] 7`, labels+" shop:a\"b\n}] 6", labels+" shop:oslo] 9", labels+"] 8")
	if a := server.Alerts()[0]; time.Until(a.EndsAt) < 10*time.Minute || time.Since(a.StartsAt) > time.Minute {
		t.Errorf("it fires from %v to %v", a.StartsAt, a.EndsAt)
	}
	r.write(alertRow(`null`, "resolved", 1), alertRow(`"a\"b\n}"`, "expired", 0))
	r.await(r.firing(server), labels+` shop:""] 7`, labels+" shop:oslo] 9")

	server.Stop()
	r.write(alertRow(`""`, "resolved", 1), alertRow(`"rome"`, "firing", 6))
	r.awaitError("refused")
	in.Close()
	server.Restart()
	r.drain()
	r.equal(r.firing(server)(), labels+" shop:oslo] 9", labels+" shop:rome] 6")
	r.equal(r.rejects())
}

func TestAnAlertOutlivesItsRowInTheTopic(t *testing.T) {
	t.Parallel()
	server := amtest.Start(t)
	r := newRig(t, alertNodes+`{alertmanager: "${URL}"}`, server.URL)
	r.write(alertRow(`"oslo"`, "firing", 9), alertRow(`"rome"`, "firing", 9))
	r.drain()
	before := server.Alerts()[0].EndsAt
	r.expire()
	r.write(alertRow(`"rome"`, "resolved", 1))
	r.drain()
	r.equal(r.firing(server)(), "map[alertname:out shop:oslo] 9")
	renewed := server.Alerts()[0].EndsAt
	if !renewed.After(before) {
		t.Errorf("its end stays at %v", renewed)
	}

	// No row of this version could end it, so it is left to run out.
	r.edit(strings.Replace(alertNodes, "[shop]", "[shop, item]", 1)+`{alertmanager: "${URL}"}`, server.URL)
	r.drain()
	if end := server.Alerts()[0].EndsAt; !end.Equal(renewed) {
		t.Errorf("its end has moved to %v", end)
	}
}

func TestAlertmanagerHearsOfABackfillOnlyAtItsEnd(t *testing.T) {
	t.Parallel()
	server := amtest.Start(t)
	r := newRig(t, alertNodes+`{alertmanager: "${URL}"}`, server.URL)
	r.backfilling.Store(true)
	r.write("backfill "+alertRow(`"still"`, "firing", 9), alertRow(`"rebuilt"`, "firing", 8))
	r.start()
	r.await(r.firing(server), "map[alertname:out shop:rebuilt] 8")
	r.write("backfill " + alertRow(`"rebuilt"`, "resolved", 1))
	r.backfilling.Store(false)
	r.await(r.firing(server), "map[alertname:out shop:still] 9")
}
