//go:build unix

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// One record's rows take many commits. Instances are killed among those, before and after Kafka has a commit.
func TestRecordThatOutgrowsCommitsIsWrittenOnce(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat("x", 600)
	explode := `{explode: {word: "string_split(item, ' ')"}}, {set: {padding: "'` + padding + `'"}}`
	for name, steps := range map[string]string{
		"explode":            explode,
		"explode and dedupe": explode + `, {select: [word, padding]}, {dedupe: {by: [word], within: 1m}}`,
		"dedupe and explode": `{dedupe: {by: [n], within: 1m}}, ` + explode,
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, 1)
			words := []string{"first", "last"}
			for n := range 30_000 {
				words = append(words, fmt.Sprint("w", n))
			}
			s.send("sales", 0, sale(1, words[0], 1), sale(2, strings.Join(words[2:], " "), 2), sale(3, words[1], 3))
			job := shop(`counted: {from: words, window: 1m, columns: {rows: count(*)}}`) +
				"\nstreams:\n  words: {from: sales, to: words, steps: [" + steps + ", {select: [word, padding]}]}"
			a := s.instance("a", job).with("WEIR_MEMORY=32MiB")
			a.binary = faultyBinary
			written := func(records []*kgo.Record) (lines []string) {
				for _, line := range every(records) {
					lines = append(lines, strings.TrimSuffix(line, " "+padding))
				}
				return lines
			}

			// Each run has a fresh state folder, as the next owner after a rebalance would.
			killAt := func(point string, pass int) {
				doomed := a.with(fmt.Sprint("WEIR_TEST_FAULT=", point, ":kill:", pass), "WEIR_STATE_DIR="+t.TempDir()).command("run", "--drain")
				s.awaitClosed(doomed.exited, "the fault")
				if !strings.Contains(doomed.log(), "fault injected") {
					t.Fatal("it ended before the fault")
				}
			}
			midway := func() bool {
				offsets, err := s.admin.FetchOffsets(s.ctx, s.prefix+"shop")
				s.must(err)
				position, _ := offsets.Lookup(s.prefix+"sales", 0)
				rows := len(s.read("words"))
				if rows >= len(words)-1 {
					t.Fatal("it was never killed in the middle of the record")
				}
				return rows > 1 || strings.Contains(position.Metadata, `"partial"`)
			}
			// How many commits come before the record's first depends on timing.
			killAt("committed", 2)
			for pass := 3; !midway(); pass++ {
				killAt("committed", pass)
			}
			killAt("produced", 2)
			a.drain()
			s.expect("words", written, words...)
			s.expect("shop.counted", every, fmt.Sprint("0 60 ", len(words)))
			s.expect("shop.rejects", rejects)
		})
	}
}

// The records would keep the instance busy for much longer than the test waits.
func TestEndlessScriptDoesNotHoldUpSIGTERM(t *testing.T) {
	t.Parallel()
	const script = `{script: "if row.n > 0 then for i=1,math.huge do end end return row"}`
	for name, steps := range map[string]string{"at the source": script, "below a dedupe": "{dedupe: {by: [n], within: 1s}}, " + script} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, 1)
			p := s.instance("a", shop(totals)+"\nstreams:\n  looped: {from: sales, steps: ["+steps+", {select: [item]}]}").start()
			s.send("sales", 0, sale(1, "apple", 0), sale(2, "pear", 0))
			s.eventually("shop.totals", latest, "apple 0", "pear 0")
			var sales []string
			for n := range 50_000 {
				sales = append(sales, sale(int64(3+n), "fig", 1+n))
			}
			s.send("sales", 0, sales...)
			time.Sleep(time.Second) // nothing shows that it has begun
			p.stop()
		})
	}
}
