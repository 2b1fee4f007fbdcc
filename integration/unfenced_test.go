//go:build unix

package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/integration/internal/proxy"
)

// A harness that cannot fail proves nothing.
func TestHarnessCatchesBrokenFencing(t *testing.T) {
	s := newSite(t)
	binary := s.buildUnfenced()
	// A zombie would break a join's state, and so stop the job before its results could be compared.
	h := newHarness(s, aggregatesOnly, func() (string, error) { return binary, nil }, 1)

	for attempt := 1; !h.zombieCommits(h.members[0]); attempt++ {
		if attempt == 5 {
			t.Fatal("no zombie has tried to commit")
		}
	}

	err := h.finish()
	if err == nil || !strings.Contains(err.Error(), "stream rows") {
		t.Fatalf("a zombie's commits went through, yet the harness saw no doubled stream rows: %v", err)
	}
	t.Logf("as expected: %v", err)
}

// zombieCommits reports whether a zombie went on working. One that was frozen during a rebalance finds out at once instead.
func (h *harness) zombieCommits(m *member) bool {
	const enough = 10
	defer h.awaitFlow()
	defer h.makeZombie(m, "begun")()
	var commits atomic.Int32
	defer m.network.Intercept(kmsg.EndTxn, func(kmsg.Request) proxy.Fate {
		commits.Add(1)
		return proxy.Deliver
	})()
	defer m.network.Hold(kmsg.JoinGroup)() // so that those are not a member's rightful commits
	for end := time.Now().Add(10 * time.Second); commits.Load() < enough && time.Now().Before(end); {
		time.Sleep(pollInterval)
	}
	return commits.Load() >= enough
}

// buildUnfenced builds a weir that commits offsets without naming its member, so that Kafka checks nothing.
func (s *site) buildUnfenced() string {
	const (
		fenced   = "req.MemberID, req.Generation = as.MemberID, as.Generation"
		unfenced = `req.MemberID, req.Generation, req.InstanceID = "", -1, nil`
	)
	original, err := filepath.Abs(filepath.Join(root, "kafka", "txn", "committer.go"))
	s.must(err)
	source, err := os.ReadFile(original)
	s.must(err)
	if strings.Count(string(source), fenced) != 1 {
		s.Fatalf("%s no longer has the line that this test breaks: %s", original, fenced)
	}
	broken := s.writeFile("committer.go", strings.Replace(string(source), fenced, unfenced, 1))
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: broken}})
	s.must(err)
	binary, err := build(filepath.Join(s.dir, "weir-unfenced"), "-tags=faults", "-overlay="+s.writeFile("overlay.json", string(overlay)))
	s.must(err)
	return binary
}
