//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/integration/internal/proxy"
)

// Weights of faults. The slow ones wait out a session timeout or a broker's start.
const (
	quick = 4
	slow  = 1
)

func instanceFaults() []fault {
	faults := []fault{
		{"kill", quick, func(_ *harness, m *member) { m.process.kill(); m.restart() }},
		{"kill all", quick, (*harness).killAll},
		{"kill for good", slow, func(h *harness, m *member) { m.process.kill(); h.forget(m) }},
		{"join or leave", 2 * quick, (*harness).joinOrLeave},
		{"offset commit delayed past eviction", slow, (*harness).delayCommit},

		{"kill before EndTxn", quick, (*harness).killBeforeEndTxn},
		{"EndTxn lost", quick, strike(kmsg.EndTxn, proxy.LoseRequest)},
		{"EndTxn reply lost", quick, strike(kmsg.EndTxn, proxy.LoseReply)},
		{"EndTxn outcome unknown", quick, strike(kmsg.EndTxn, proxy.Obscure)},
		{"offset commit reply lost", quick, strike(kmsg.TxnOffsetCommit, proxy.LoseReply)},
		{"produce reply lost", quick, strike(kmsg.Produce, proxy.LoseReply)},
		{"produce refused", quick, strike(kmsg.Produce, proxy.Damage)},
		{"connections cut", quick, func(_ *harness, m *member) { m.network.Cut() }},

		{"folder lost", quick, withFolder((*harness).loseFolder)},
		{"folder stale", quick, withFolder((*harness).ageFolder)},
		{"folder corrupt", quick, withFolder((*harness).corruptFolder)},
		{"folder foreign", slow, withFolder((*harness).swapFolder)},
	}
	for _, point := range []string{"begun", "produced", "committed", "applied", "restoring"} {
		faults = append(faults,
			fault{"kill at " + point, quick, func(h *harness, m *member) { h.killAt(m, point) }},
			fault{"fail at " + point, quick, func(h *harness, m *member) { h.arm(m, point, "fail") }})
	}
	for _, point := range []string{"begun", "produced", "committed"} {
		faults = append(faults, fault{"freeze at " + point, slow, func(h *harness, m *member) { h.freezeAt(m, point) }})
	}
	return faults
}

func brokerFaults(cluster *apacheKafka) []fault {
	anyNode := func(h *harness) string { return fmt.Sprint(1 + h.random.IntN(len(cluster.brokers))) }
	return []fault{
		{"broker restarted", slow, func(h *harness, _ *member) {
			cluster.script("restart", anyNode(h))
			h.awaitReplicas()
		}},
		{"broker lost", slow, func(h *harness, _ *member) {
			node := anyNode(h)
			cluster.script("kill", node)
			h.awaitFlow()
			cluster.script("start", node)
			h.awaitReplicas()
		}},
	}
}

// awaitReplicas waits until the cluster can afford to lose a broker again.
func (h *harness) awaitReplicas() {
	h.await(func(ctx context.Context) error {
		topics, err := h.admin.ListTopicsWithInternal(ctx)
		for _, topic := range topics {
			for _, partition := range topic.Partitions {
				if len(partition.ISR) < len(partition.Replicas) {
					return fmt.Errorf("%s/%d is in sync on %v only", topic.Topic, partition.Partition, partition.ISR)
				}
			}
		}
		return err
	})
}

func (h *harness) killAll(*member) {
	for _, m := range h.members {
		m.process.kill()
	}
	for _, m := range h.members {
		m.restart()
	}
}

// joinOrLeave keeps to four members at most, so that each has work in both tiers.
func (h *harness) joinOrLeave(m *member) {
	if join := h.random.IntN(2) == 0; join && len(h.members) < 4 {
		h.join()
		return
	}
	m.process.stop()
	h.forget(m)
}

// arm restarts a member so that it acts at a point of its work, and waits until it has.
func (h *harness) arm(m *member, point, action string) {
	m.process.kill()
	passes := 2 + h.random.IntN(4)
	if point == "restoring" {
		h.loseFolder(m)
		passes = 1
	}
	m.process = m.instance.with(fmt.Sprintf("WEIR_TEST_FAULT=%s:%s:%d", point, action, passes)).spawn(action == "kill", []string{"run"})
	m.process.awaitLog("fault injected")
}

func (h *harness) killAt(m *member, point string) {
	h.arm(m, point, "kill")
	m.process.expectExit(-1)
	m.restart()
}

func (h *harness) freezeAt(m *member, point string) {
	defer h.makeZombie(m, point)()
	time.Sleep(time.Second) // for ten commits, were they allowed
}

// makeZombie freezes a member within a commit, and wakes it after the others have taken over its work.
// Until release is called, no heartbeat tells it so: only the broker's refusal can stop its commits.
func (h *harness) makeZombie(m *member, point string) (release func()) {
	h.arm(m, point, "freeze")
	release = m.network.Hold(kmsg.Heartbeat)
	h.awaitFlowWithout(m)
	m.process.signal(syscall.SIGCONT)
	return release
}

// delayCommit lets a member's offsets reach the broker only after the others have taken over its work.
func (h *harness) delayCommit(m *member) {
	defer m.network.Hold(kmsg.Heartbeat)()
	defer m.network.Hold(kmsg.TxnOffsetCommit)()
	defer m.network.Hold(kmsg.JoinGroup)()
	h.awaitFlowWithout(m)
}

// strike returns a fault that deals a fate to a member's next request of one kind.
func strike(key kmsg.Key, fate proxy.Fate) func(*harness, *member) {
	return func(h *harness, m *member) {
		h.onNext(m, key, func() proxy.Fate { return fate })
	}
}

// killBeforeEndTxn leaves a transaction open whose offsets are pending.
func (h *harness) killBeforeEndTxn(m *member) {
	doomed := m.process
	h.onNext(m, kmsg.EndTxn, func() proxy.Fate {
		doomed.kill()
		return proxy.LoseRequest
	})
	m.restart()
}

// onNext waits for a member's next request of one kind, and lets decide say what becomes of it.
func (h *harness) onNext(m *member, key kmsg.Key, decide func() proxy.Fate) {
	var taken atomic.Bool
	decided := make(chan struct{})
	defer m.network.Intercept(key, func(kmsg.Request) proxy.Fate {
		if taken.Swap(true) {
			return proxy.Deliver
		}
		defer close(decided)
		return decide()
	})()
	h.awaitClosed(decided, fmt.Sprintf("%s to send %s", m.name, key.Name()))
}

// withFolder returns a fault that changes a member's state folder while it is down.
func withFolder(change func(*harness, *member)) func(*harness, *member) {
	return func(h *harness, m *member) {
		m.process.stop() // so that the folder holds all its state
		change(h, m)
		m.restart()
	}
}

func (h *harness) loseFolder(m *member) { h.must(os.RemoveAll(m.instance.stateDir())) }

// ageFolder puts back a copy of the folder, after the member has worked on.
func (h *harness) ageFolder(m *member) {
	backup := filepath.Join(h.TempDir(), "backup")
	h.must(os.CopyFS(backup, os.DirFS(m.instance.stateDir())))
	m.restart()
	h.awaitFlow()
	m.process.kill()
	h.loseFolder(m)
	h.must(os.Rename(backup, m.instance.stateDir()))
}

// corruptFolder changes a few bytes in each of about half of the files.
func (h *harness) corruptFolder(m *member) {
	random := rand.New(rand.NewPCG(h.random.Uint64(), 0)) // how many files there are must not sway later faults
	h.must(filepath.WalkDir(m.instance.stateDir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || random.IntN(2) == 0 {
			return err
		}
		content, err := os.ReadFile(path)
		for range min(3, len(content)) {
			content[random.IntN(len(content))] ^= 0x55
		}
		return errors.Join(err, os.WriteFile(path, content, 0o600))
	}))
}

// swapFolder gives the member the state of the same job on other topics, as from another cluster.
func (h *harness) swapFolder(m *member) {
	elsewhere := fmt.Sprint("elsewhere", len(h.processes), ".")
	h.createTopic(elsewhere+"events", 1)
	h.createTopic(elsewhere+"receipts", 1)
	h.createTopic(elsewhere+"accounts", 1)
	for id := range int64(50) {
		h.send(elsewhere+"events", 0, string(event(id, h.random)))
	}
	stranger := h.instance(elsewhere, h.workload.job("rough")).with("WEIR_PREFIX=" + h.prefix + elsewhere)
	stranger.drain()
	own := h.jobFolder(m.instance)
	h.must(os.RemoveAll(own))
	h.must(os.Rename(h.jobFolder(stranger), own))
}

// jobFolder returns the one folder that a job has made inside its WEIR_STATE_DIR.
func (s *site) jobFolder(i instance) string {
	entries, err := os.ReadDir(i.stateDir())
	s.must(err)
	if len(entries) != 1 {
		s.Fatalf("%s holds %v, want one folder", i.stateDir(), entries)
	}
	return filepath.Join(i.stateDir(), entries[0].Name())
}
