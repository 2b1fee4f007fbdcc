//go:build unix

package integration

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/integration/internal/proxy"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

var (
	seedFlag   = flag.Uint64("seed", 1, "seed of TestFaults' input and order of faults")
	faultsFlag = flag.Int("faults", 0, "how many faults TestFaults injects (0: one of each kind)")
	kindsFlag  = flag.String("kinds", "", "pattern of the kinds of fault that TestFaults injects")
	longFlag   = flag.Bool("long", false, "run TestFaults with 200 faults, on three Apache Kafka brokers that it starts and disturbs")
)

// TestFaults injects one fault after another into instances under load. After each, results must
// flow again. At the end, they must equal those of an undisturbed instance.
func TestFaults(t *testing.T) {
	t.Parallel()
	kinds, count := append(instanceFaults(), archiveFaults()...), *faultsFlag
	var brokers []string
	if *longFlag {
		cluster := startApacheKafka(t, freePorts(t), "KAFKA_NODES=3")
		brokers, kinds = cluster.brokers, append(kinds, brokerFaults(cluster)...)
		if count == 0 {
			count = 200
		}
	} else {
		brokers = kafkatest.Brokers(t)
	}
	wanted := regexp.MustCompile(*kindsFlag)
	if kinds = slices.DeleteFunc(kinds, func(f fault) bool { return !wanted.MatchString(f.name) }); len(kinds) == 0 {
		t.Fatalf("no kind of fault matches %q", wanted)
	}

	h := newHarness(siteOn(t, brokers), everyOperator, faultyBinary, *seedFlag)
	for i, f := range deal(kinds, count, h.random) {
		began, victim := time.Now(), h.members[h.random.IntN(len(h.members))]
		t.Logf("fault %d: %s (%s)", i+1, f.name, victim.name)
		f.inject(h, victim)
		h.awaitFlow()
		t.Logf("  flowing after %.1fs", time.Since(began).Seconds())
	}
	if err := h.finish(); err != nil {
		t.Fatalf("with -seed=%d, results differ from an undisturbed run's:\n%v", *seedFlag, err)
	}
}

// A fault is one kind of disturbance. It leaves the harness with at least two members running.
type fault struct {
	name   string
	weight int
	inject func(h *harness, victim *member)
}

// deal draws faults in random order: every kind once, as far as count allows, and the rest by weight.
func deal(kinds []fault, count int, random *rand.Rand) []fault {
	var weighted []fault
	for _, kind := range kinds {
		weighted = append(weighted, slices.Repeat([]fault{kind}, kind.weight)...)
	}
	dealt := slices.Clone(kinds)
	for len(dealt) < count {
		dealt = append(dealt, weighted[random.IntN(len(weighted))])
	}
	random.Shuffle(len(dealt), func(i, j int) { dealt[i], dealt[j] = dealt[j], dealt[i] })
	if count > 0 {
		return dealt[:count]
	}
	return dealt
}

// A harness keeps a changing set of instances at work on a workload, under the name "rough".
type harness struct {
	*site
	workload workload
	binary   func() (string, error)
	random   *rand.Rand
	stopLoad func() int
	members  []*member
	joined   int
}

// A member is an instance, its latest process, and the proxy through which it reaches Kafka.
type member struct {
	instance instance
	name     string
	process  *process
	network  *proxy.Proxy
}

func newHarness(s *site, w workload, binary func() (string, error), seed uint64) *harness {
	_, err := binary()
	s.must(err)
	h := &harness{site: s, workload: w, binary: binary, random: rand.New(rand.NewPCG(seed, 1)), stopLoad: s.startLoad(seed)}
	h.join()
	h.join()
	h.awaitFlow()
	return h
}

func (h *harness) join() {
	h.joined++
	m := &member{name: fmt.Sprint("m", h.joined)}
	m.instance, m.network = h.instance(m.name, withArchives(h.workload.job("rough"))).
		with(fmt.Sprint("WEIR_WORKERS=", 1+h.random.IntN(4)), fmt.Sprint("WEIR_STANDBYS=", h.joined/3%2)).proxied()
	m.instance.binary = h.binary
	m.restart()
	h.members = append(h.members, m)
}

func (h *harness) forget(m *member) {
	h.members = slices.DeleteFunc(h.members, func(other *member) bool { return other == m })
	if len(h.members) < 2 {
		h.join()
	}
}

func (m *member) restart() { m.process = m.instance.start() }

// awaitFlow waits until all members have their share, and input written from now on has come through both tiers.
func (h *harness) awaitFlow() {
	h.Helper()
	h.awaitFlowWithout(nil)
}

func (h *harness) awaitFlowWithout(absent *member) {
	h.Helper()
	var names []string
	for _, m := range h.members {
		if m != absent {
			names = append(names, m.name)
		}
	}
	h.awaitSpread("rough", "events", eventPartitions, names...)
	for _, topic := range []string{"events", "rough.shuffle"} {
		beyond := h.awaitEnds(topic)
		for partition := range beyond {
			beyond[partition]++
		}
		h.awaitOffsets("rough", topic, beyond)
	}
}

// finish ends the load, drains the job, and says how its results differ from an undisturbed run's.
func (h *harness) finish() error {
	events := h.stopLoad()
	for _, m := range h.members {
		m.process.stop()
	}
	h.members[0].instance.drain()
	return errors.Join(h.outcomeOf(h.workload, "rough").differenceFrom(h.undisturbed(h.workload, events)), h.archivesDifference())
}
