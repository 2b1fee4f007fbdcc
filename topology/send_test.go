package topology_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/topology"
)

func TestFaultsDoNotQuoteATargetsSecrets(t *testing.T) {
	for _, target := range []string{
		`"${SECRET}"`, `{webhook: "${SECRET}"}`, `{webhook: "https://${SECRET}:x"}`, `{postgres: "${SECRET}"}`,
		`{webhook: "https://example.com", body: "json_object('key', ${SECRET})"}`, `{slack: "https://example.com", text: "1 ${SECRET}"}`,
	} {
		job := "name: shop\nsources: {sales: {fields: {n: int}}}\nstreams:\n  out: {from: sales, send: " + target + "}"
		_, err := topology.Parse("job.yaml", []byte(job), func(string) (string, bool) { return "t0ps3cr3t", true })
		if err == nil || strings.Contains(err.Error(), "t0ps3cr3t") {
			t.Errorf("%s: got %v", target, err)
		}
	}
}
