package state

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/data/keys"
)

// TestAgainstModel runs random calls against a map, while another goroutine applies the changes late.
func TestAgainstModel(t *testing.T) {
	for seed := range uint64(16) {
		cacheBytes := []int64{0, 2 << 10, 24 << 10, 1 << 20}[seed%4]
		t.Run(fmt.Sprintf("seed=%d,cache=%d", seed, cacheBytes), func(t *testing.T) {
			m := &model{t: t, rand: rand.New(rand.NewPCG(seed, 1)), store: openStore(t, vfs.NewMem()), frozen: contents{}}
			m.replica = m.store.Restore(2)
			for range 3 {
				m.runShard(cacheBytes, 2500)
			}
			wantContents(t, m.store, 1, m.frozen)
			must(t, m.replica.Commit(markAt(0)))
			wantContents(t, m.store, 2, m.frozen)
		})
	}
}

type model struct {
	t       *testing.T
	rand    *rand.Rand
	store   *Store
	shard   *Shard
	replica *Restorer

	now, frozen contents
	written     []string        // since the last freeze, in order
	needless    map[string]bool // deleted while absent, so that a tombstone is allowed
}

// runShard opens the shard, works on it, and drops it with some writes not frozen.
func (m *model) runShard(cacheBytes int64, steps int) {
	m.shard = openShard(m.t, m.store, 1, cacheBytes)
	m.now, m.written, m.needless = maps.Clone(m.frozen), nil, map[string]bool{}
	toApply, done := make(chan *Changes, steps), make(chan struct{})
	go func() {
		defer close(done)
		for c := range toApply {
			if err := c.Apply(markAt(1)); err != nil {
				m.t.Error(err)
			}
		}
	}()
	var lagging []*Changes
	applyDownTo := func(lag int) {
		for ; len(lagging) > lag; lagging = lagging[1:] {
			toApply <- lagging[0]
		}
	}
	defer func() {
		applyDownTo(0)
		close(toApply)
		<-done
	}()
	for range steps {
		switch n := m.rand.IntN(100); {
		case n < 2:
			if c := m.freeze(); c.Len() > 0 || n == 0 {
				lagging = append(lagging, c)
			}
			applyDownTo(m.rand.IntN(4))
		case n < 15:
			m.scan(true)
		default:
			m.pointCall()
		}
	}
}

// key has few letters, zeros and long shared prefixes, to make ties and neighbours common.
func (m *model) key() string {
	key := []string{"", "a", "a-long-shared-prefix"}[m.rand.IntN(3)]
	for range m.rand.IntN(5) {
		key += []string{"\x00", "a", "b", "\xff"}[m.rand.IntN(4)]
	}
	return key
}

func (m *model) pointCall() {
	key := m.key()
	switch m.rand.IntN(6) {
	case 0:
		m.get(key)
	case 1:
		m.delete(key)
	case 2:
		m.put(key)
	case 3:
		m.put(key)
		m.delete(key)
	default:
		m.get(key)
		m.put(key)
	}
}

func (m *model) get(key string) {
	value, found, err := m.shard.Get([]byte(key))
	must(m.t, err)
	if want, ok := m.now[key]; found != ok || string(value) != want {
		m.t.Fatalf("Get(%q) = %q, %v; want %q", key, value, found, want)
	}
}

func (m *model) put(key string) {
	value := strings.Repeat(fmt.Sprint(m.rand.IntN(1000)), 1+m.rand.IntN(1<<m.rand.IntN(7)))
	m.shard.Put([]byte(key), []byte(value))
	m.now[key] = value
	m.noteWrite(key)
}

func (m *model) delete(key string) {
	m.shard.Delete([]byte(key))
	if _, ok := m.now[key]; ok {
		m.noteWrite(key)
	} else if !slices.Contains(m.written, key) {
		m.needless[key] = true
	}
	delete(m.now, key)
}

func (m *model) noteWrite(key string) {
	if !slices.Contains(m.written, key) {
		m.written = append(m.written, key)
	}
}

func (m *model) scan(mayNest bool) {
	var r keys.Range
	if m.rand.IntN(3) > 0 {
		r.From = []byte(m.key())
	}
	if m.rand.IntN(4) > 0 {
		r.To = []byte(m.key())
	}
	var due []string // were there at the start, and must be visited unless deleted since
	for key := range m.now {
		if r.Contains([]byte(key)) {
			due = append(due, key)
		}
	}
	slices.Sort(due)
	deleting, left := m.rand.IntN(5) == 0, 1+m.rand.IntN(40)
	var previous []byte
	must(m.t, m.shard.Scan(r.From, r.To, func(k, value []byte) bool {
		key := string(k)
		if !r.Contains(k) || previous != nil && bytes.Compare(previous, k) >= 0 || string(value) != m.now[key] {
			m.t.Fatalf("Scan(%q, %q) gave %q=%q after %q; the model has %q", r.From, r.To, key, value, previous, m.now[key])
		}
		if len(due) > 0 && due[0] < key {
			m.t.Fatalf("Scan(%q, %q) skipped %q", r.From, r.To, due[0])
		}
		previous = append([]byte{}, k...)
		if deleting {
			m.delete(key)
		}
		if n := m.rand.IntN(50); n < 5 {
			m.pointCall()
		} else if n == 5 && mayNest {
			m.scan(false)
		}
		due = slices.DeleteFunc(due, func(d string) bool { return d == key || m.now[d] == "" })
		left--
		return left > 0
	}))
	if left > 0 && len(due) > 0 {
		m.t.Fatalf("Scan(%q, %q) ended before %q", r.From, r.To, due[0])
	}
}

func (m *model) freeze() *Changes {
	m.shard.Changed(func(key, value []byte) {
		if string(value) != m.now[string(key)] {
			m.t.Fatalf("Changed gave %q=%q, want %q", key, value, m.now[string(key)])
		}
		value[0] = '!'
		m.now[string(key)] = string(value)
	})
	c := m.shard.Freeze()
	var got []string
	for changelogKey, value := range c.All() {
		must(m.t, m.replica.Add(changelogKey, value))
		key := string(changelogKey[1:])
		if string(value) != m.now[key] {
			m.t.Fatalf("the changelog has %q=%q, want %q", key, value, m.now[key])
		}
		if !m.needless[key] {
			got = append(got, key)
		}
	}
	want := slices.DeleteFunc(m.written, func(key string) bool {
		return m.needless[key] || m.now[key] == "" && m.frozen[key] == ""
	})
	if !slices.Equal(got, want) {
		m.t.Fatalf("the changelog has keys %q, want %q", got, want)
	}
	if m.rand.IntN(10) == 0 {
		must(m.t, m.replica.Commit(markAt(0)))
	}
	m.frozen, m.written = maps.Clone(m.now), nil
	clear(m.needless)
	return c
}
