package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"
)

// A digest stands for a set of rows in any order. A lost, doubled or different row changes it.
type digest struct {
	rows int
	sum  uint64
}

func (d *digest) add(row uint64) { d.rows, d.sum = d.rows+1, d.sum+row }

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
	digests := make([]digest, len(w.outputs))
	groups := make([]map[uint64]totals, len(w.outputs))
	for i := range groups {
		groups[i] = map[uint64]totals{}
	}
	var b []byte
	for _, c := range w.data.calls() {
		for i, o := range w.outputs {
			if !o.where.keeps(c) || o.window > 0 && c.ts == closingTime {
				continue
			}
			b = b[:0]
			if o.window > 0 {
				b = appendNumber(b, float64(c.ts-c.ts%o.window.Milliseconds()))
			}
			for _, f := range o.by {
				b = append(c.appendField(b, f), 0)
			}
			key := xxh3.Hash(b)
			if o.isStream() {
				digests[i].add(xxh3.HashSeed(nil, key))
				continue
			}
			t := groups[i][key]
			t.add(c.bytes, c.code, c.ms)
			groups[i][key] = t
		}
	}
	for i, o := range w.outputs {
		for key, t := range groups[i] {
			b = b[:0]
			for _, c := range o.columns {
				b = appendNumber(b, t.column(c.name))
			}
			digests[i].add(xxh3.HashSeed(b, key))
		}
	}
	return digests
}

// A checker digests the JSON rows that an engine wrote for one output.
type checker struct {
	output
	latest  map[uint64]uint64 // each key's row, if a row may replace an earlier one
	got     digest
	scratch []byte
}

func newChecker(o output, windowsUpdate bool) *checker {
	c := &checker{output: o}
	if !o.isStream() && (o.window == 0 || windowsUpdate) {
		c.latest = map[uint64]uint64{}
	}
	return c
}

func (c *checker) add(row []byte) {
	b := c.scratch[:0]
	if c.window > 0 {
		start := gjson.GetBytes(row, "window_start").Time()
		if !start.Before(time.UnixMilli(closingTime)) {
			return
		}
		b = appendNumber(b, float64(start.UnixMilli()))
	}
	for _, f := range c.by {
		b = append(append(b, gjson.GetBytes(row, f.String()).String()...), 0)
	}
	key := xxh3.Hash(b)
	b = b[:0]
	for _, col := range c.columns {
		value := gjson.GetBytes(row, col.name)
		if value.Type != gjson.Number {
			value.Num = math.NaN()
		}
		b = appendNumber(b, value.Num)
	}
	c.scratch = b
	if c.latest != nil {
		c.latest[key] = xxh3.HashSeed(b, key)
	} else {
		c.got.add(xxh3.HashSeed(b, key))
	}
}

func (c *checker) compare(want digest) error {
	got := c.got
	for _, row := range c.latest {
		got.add(row)
	}
	if got != want {
		return fmt.Errorf("%s is wrong: %d rows with checksum %x, want %d with %x", c.name, got.rows, got.sum, want.rows, want.sum)
	}
	return nil
}
