package main

import (
	"fmt"
	"math"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"
)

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
		if start.Add(c.window).After(time.UnixMilli(closingTime)) {
			return
		}
		b = appendNumber(b, float64(start.UnixMilli()))
	}
	appendGroup := func(b []byte) []byte {
		for _, f := range c.by {
			b = append(append(b, gjson.GetBytes(row, f.String()).String()...), 0)
		}
		return b
	}
	var key uint64
	if c.top > 0 { // the rank stands in for the group, which is then a value
		key = xxh3.Hash(appendNumber(b, gjson.GetBytes(row, "rank").Num))
		b = appendGroup(b[:0])
	} else {
		b = appendGroup(b)
		key, b = xxh3.Hash(b), b[:0]
	}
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
		return fmt.Errorf("%s is wrong: %v, want %v", c.name, got, want)
	}
	return nil
}
