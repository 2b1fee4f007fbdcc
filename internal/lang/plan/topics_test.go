package plan

import (
	"fmt"
	"strings"
	"testing"
)

func TestSourceTopics(t *testing.T) {
	job := &Job{
		Name:    "o",
		Sources: []*Source{{Topic: "absent,o.?u"}, {Topic: "*"}, {Topic: "o.au"}},
		Outputs: []*Output{{Topic: "o.nu"}},
	}
	existing := "p-o.eu p-o.au p-o.nu p-o.us p-o.state p-o.rejects p-other.shuffle p-other.state p-other.rejects p-door.state q-o.eu"
	const want = "[[p-absent p-o.eu] [p-door.state p-o.us p-other.rejects] [p-o.au]]"
	if got := fmt.Sprint(job.SourceTopics("p-", strings.Fields(existing))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTopicForFile(t *testing.T) {
	for _, c := range [][3]string{
		{"orders", "orders-eu.csv", "orders"},
		{"orders-*", "data/orders-eu.csv.gz", "orders-eu"},
		{"orders-*", "März 1.csv", "orders-M_rz_1"},
		{"pay.eu,pay.us", "pay.us.jsonl", "pay.us"},
		{"a-*,pay", "x.jsonl", "pay"},
	} {
		if got := (&Source{Topic: c[0]}).TopicFor(c[1]); got != c[2] {
			t.Errorf("%s of %s stands for %s, want %s", c[1], c[0], got, c[2])
		}
	}
}
