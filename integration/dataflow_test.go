//go:build unix

package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// tills is what the dataflow in testdata should write.
type tills struct {
	second          int
	totals, counts  map[string]int
	minutes         map[string]int // by window and shop
	numbered, wrong []string
}

// sell sends the next seconds' sales, one for each partition in turn.
func (m *tills) sell(s *site, seconds int) {
	var values [3][]string
	for range seconds {
		m.second++
		shop, amount := fmt.Sprint("shop", m.second%7), m.second%101
		values[m.second%3] = append(values[m.second%3], fmt.Sprintf(`{"Second":%d,"Shop":%q,"Amount":%d}`, m.second, shop, amount))
		if amount == 0 {
			m.wrong = append(m.wrong, "eval map")
			continue
		}
		start := m.second / 60 * 60
		m.totals[shop] += amount
		m.counts[shop]++
		m.minutes[fmt.Sprint(start, " ", start+60, " ", shop)] += amount
		m.numbered = append(m.numbered, fmt.Sprintf("%s #%d %d", shop, m.counts[shop], amount))
	}
	for partition, list := range values {
		s.send("sales", int32(partition), list...)
	}
}

func pairs(values map[string]int) (lines []string) {
	for key, value := range values {
		lines = append(lines, fmt.Sprint(key, " ", value))
	}
	return lines
}

func TestGoDataflowSurvivesKillsAndEdits(t *testing.T) {
	s := newSite(t)
	binary := sync.OnceValues(func() (string, error) {
		path := filepath.Join(s.dir, "tills")
		if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-tags=faults", "-o", path, "./testdata/dataflow").CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w\n%s", err, out)
		}
		return path, dependOnSources()
	})
	a, b := s.instance("a", ""), s.instance("b", "")
	a.binary, b.binary = binary, binary
	s.createTopic("sales", 3)
	m := &tills{totals: map[string]int{}, counts: map[string]int{}, minutes: map[string]int{}}

	m.sell(s, 1000)
	first, second := a.start(), b.start()
	s.awaitSpread("tills", "sales", 3, "a", "b")
	s.eventually("totals", latest, pairs(m.totals)...)
	m.sell(s, 3000)
	first.kill()
	m.sell(s, 1000)
	s.eventually("totals", latest, pairs(m.totals)...)
	second.stop()

	// Killed with a commit's records sent, and the commit not made.
	m.sell(s, 1000)
	doomed := a.with("WEIR_TEST_FAULT=produced:kill:2").command("run")
	s.awaitClosed(doomed.exited, "the fault")
	doomed.awaitLog("fault injected")

	a.with("EDIT=window").command("run").expectExit(2, "minutes", "new name")
	m.sell(s, 500)
	s.send("sales", 0, `{"Second":6400,"Shop":"closed","Amount":1}`)
	edited := a.with("EDIT=filter", "WEIR_STATE_DIR="+t.TempDir()).command("--drain")
	edited.expectExit(0)
	edited.awaitLog(`"window_end":"1970-01-01T01:49:00Z","key":"shop0"`)

	s.expect("totals", latest, pairs(m.totals)...)
	s.expect("minutes", finals, pairs(m.minutes)...)
	s.expect("groups", finals, pairs(m.minutes)...)
	s.expect("numbered", every, m.numbered...)
	s.expect("tills.rejects", reasons, m.wrong...)
	if policy := s.topicSetting("totals", "cleanup.policy"); policy != "compact" {
		t.Errorf("the topic of running totals has the cleanup policy %q", policy)
	}
}
