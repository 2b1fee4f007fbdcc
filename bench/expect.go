package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/zeebo/xxh3"
)

// A digest stands for a set of rows in any order. A lost, doubled or different row changes it.
type digest struct {
	rows int
	sum  uint64
}

func (d *digest) add(row uint64) { d.rows, d.sum = d.rows+1, d.sum+row }

func (d digest) String() string { return fmt.Sprintf("%d rows with checksum %x", d.rows, d.sum) }

func appendNumber(b []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
}

// totals holds all that any report needs of a group.
type totals struct{ calls, bytes, ms, minMS, maxMS, errors int64 }

func (t *totals) add(bytes, code, ms int64) {
	if t.calls == 0 {
		t.minMS = ms
	}
	t.calls, t.bytes, t.ms, t.minMS, t.maxMS = t.calls+1, t.bytes+bytes, t.ms+ms, min(t.minMS, ms), max(t.maxMS, ms)
	if code != 0 {
		t.errors++
	}
}

func (t *totals) column(name string) float64 {
	switch name {
	case "calls":
		return float64(t.calls)
	case "bytes":
		return float64(t.bytes)
	case "avg_ms":
		return float64(t.ms) / float64(t.calls)
	case "min_ms":
		return float64(t.minMS)
	case "max_ms":
		return float64(t.maxMS)
	default:
		return float64(t.errors)
	}
}

// expect computes each output from the generator's values, with no parser and none of any engine's code.
func (w workload) expect() []digest {
	all := make([]expectation, len(w.outputs))
	for i, o := range w.outputs {
		all[i] = expectation{output: o, groups: map[uint64]totals{}, users: map[uint64]map[int64]bool{}, counts: map[int64]map[string]int{}}
		all[i].distinct = o.countsUsers()
	}
	for _, c := range w.data.calls() {
		for i := range all {
			all[i].add(c)
		}
	}
	digests := make([]digest, len(all))
	for i := range all {
		digests[i] = all[i].finish()
	}
	return digests
}

// An expectation computes one output. A row is hashed as its key, then its values.
type expectation struct {
	output
	distinct bool
	digest   digest
	groups   map[uint64]totals
	users    map[uint64]map[int64]bool // by group
	counts   map[int64]map[string]int  // by window and group, for ranks
	scratch  []byte
}

func (e *expectation) add(c *call) {
	switch {
	case !e.where.keeps(c):
	case e.isStream():
		if r := c.reply(); e.within == 0 || !r.stray && r.delay <= e.within.Milliseconds() {
			e.digest.add(xxh3.HashSeed(nil, xxh3.Hash(e.appendGroup(e.scratch[:0], c))))
		}
	case e.window == 0:
		e.addToGroup(e.appendGroup(e.scratch[:0], c), c)
	case c.ts != closingTime:
		step := cmp.Or(e.every, e.window).Milliseconds()
		for start := c.ts - c.ts%step; start+e.window.Milliseconds() > c.ts; start -= step {
			if e.top == 0 {
				e.addToGroup(e.appendGroup(appendNumber(e.scratch[:0], float64(start)), c), c)
				continue
			}
			if e.counts[start] == nil {
				e.counts[start] = map[string]int{}
			}
			e.counts[start][string(e.appendGroup(e.scratch[:0], c))]++
		}
	}
}

func (e *expectation) appendGroup(b []byte, c *call) []byte {
	for _, f := range e.by {
		b = append(c.appendField(b, f), 0)
	}
	e.scratch = b
	return b
}

func (e *expectation) addToGroup(group []byte, c *call) {
	key := xxh3.Hash(group)
	t := e.groups[key]
	t.add(c.bytes, c.code, c.ms)
	e.groups[key] = t
	if e.distinct {
		if e.users[key] == nil {
			e.users[key] = map[int64]bool{}
		}
		e.users[key][c.user] = true
	}
}

func (e *expectation) finish() digest {
	var b []byte
	for key, t := range e.groups {
		b = b[:0]
		for _, c := range e.columns {
			if c.name == "users" {
				b = appendNumber(b, float64(len(e.users[key])))
			} else {
				b = appendNumber(b, t.column(c.name))
			}
		}
		e.digest.add(xxh3.HashSeed(b, key))
	}
	for start, calls := range e.counts {
		ranked := slices.SortedFunc(maps.Keys(calls), func(a, b string) int { return cmp.Or(calls[b]-calls[a], cmp.Compare(a, b)) })
		for i, group := range ranked[:min(e.top, len(ranked))] {
			key := xxh3.Hash(appendNumber(appendNumber(nil, float64(start)), float64(i+1)))
			e.digest.add(xxh3.HashSeed(appendNumber([]byte(group), float64(calls[group])), key))
		}
	}
	return e.digest
}
