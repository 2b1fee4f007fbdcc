//go:build unix

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// rejects runs the command, whose last words have to match.
func (i instance) rejects(last string, flags ...string) string {
	i.Helper()
	p := i.command(append([]string{"rejects"}, flags...)...)
	p.expectExit(0, last)
	return p.log()
}

// hasty is a shop that rejects a sale which is dated more than AHEAD after its record.
var hasty = strings.Replace(shop(totals), "    time: ts\n", "    time: ts\n    max_ahead: ${AHEAD:-1h}\n", 1)

func tomorrow() int64 { return time.Now().Add(24 * time.Hour).Unix() }

func TestAReplayedRecordCountsOnce(t *testing.T) {
	s := newShop(t, 2)
	a := s.instance("a", hasty)
	a.command("rejects").expectExit(2, "has not run")
	s.send("sales", 0, sale(1, "apple", 1), sale(tomorrow(), "apple", 10), "{broken")
	s.send("sales", 1, sale(tomorrow()+1, "apple", 100))
	p := a.start()
	s.eventually("shop.rejects", reasons, "future sales", "future sales", "decode sales")
	listing := a.rejects("has 3 rejects. Mend")
	for _, want := range []string{`sales rejected 2 records \(future\)`, `sales rejected 1 record \(decode\)`, `partition 0 offset 2`, `\{broken`} {
		if !matches(want, listing) {
			t.Errorf("the listing lacks %q:\n%s", want, listing)
		}
	}
	// Nothing is mended yet, so each is rejected again, and stands for the one before.
	a.rejects("Replayed 3 rejects. The job has 3 rejects left", "--replay")
	p.stop()

	a = a.with("AHEAD=48h")
	a.start()
	s.instance("b", hasty).with("AHEAD=48h").start()
	s.awaitSpread("shop", "sales", 2, "a", "b")
	a.rejects("Replayed 3 rejects. The job has 1 reject left", "--replay")
	s.eventually("shop.totals", latest, "apple 111")
	a.rejects("Replayed 1 reject. The job has 1 reject left", "--replay")
	s.send("sales", 0, sale(3, "apple", 1000))
	s.eventually("shop.totals", latest, "apple 1111")
}

// pricing has a stream that fails where the others do not, and a union that gets each record by two ways.
const pricing = `name: shop
sources:
  sales: {fields: {item: string, n: string}}
streams:
  copied: {from: sales, to: copied, steps: [{set: {units: "0"}}, {select: [item, units]}]}
  priced: {from: sales, to: priced, steps: [{set: {units: "${UNITS:-n::int}"}}, {select: [item, units]}]}
  both: {from: [copied, priced]}
`

func TestAReplayGoesOnlyWhereTheRecordIsMissing(t *testing.T) {
	s := newShop(t, 1)
	a := s.instance("a", pricing)
	s.send("sales", 0, `{"item":"apple","n":"1"}`, `{"item":"pear","n":"2x"}`)
	a.drain()
	s.expect("shop.rejects", reasons, "eval priced")

	a = a.with("UNITS=replace(n, 'x', '')::int")
	a.rejects("not running. It takes them when it next starts", "--replay")
	a.rejects("not running", "--replay")
	a.drain()
	a.drain()
	s.expect("copied", every, "apple 0", "pear 0")
	s.expect("priced", every, "apple 1", "pear 2")
	s.expect("shop.both", every, "apple 0", "pear 0", "apple 1", "pear 2")
	a.rejects("has no rejects", "--replay")
}

func TestWhatANodeHasTakenInPartIsNotReplayed(t *testing.T) {
	const job = `name: shop
sources:
  sales: {fields: {item: string, n: string}}
streams:
  parts: {from: sales, steps: [{explode: {part: "string_split(n, ' ')"}}, {set: {units: "${UNITS:-part::int}"}}, {select: [item, units]}]}
`
	s := newShop(t, 1)
	a := s.instance("a", job)
	s.send("sales", 0, `{"item":"apple","n":"1 2x"}`, `{"item":"pear","n":"3x"}`)
	a.drain()
	a.rejects("has 2 rejects. .* take 1 of them again")
	a = a.with("UNITS=replace(part, 'x', '')::int")
	a.rejects("not running", "--replay")
	a.drain()
	s.expect("shop.parts", every, "apple 1", "pear 3")
	a.rejects("has 1 reject, which cannot be replayed", "--replay")
}

func TestARowThatOnlyItsTopicMissedGoesOnlyThere(t *testing.T) {
	const job = `name: shop
sources:
  sales: {fields: {item: string, n: string}}
streams:
  keyed: {from: sales, to: keyed, key: "${KEY:-n::int}"}
  below: {from: keyed}
`
	s := newShop(t, 1)
	a := s.instance("a", job)
	s.send("sales", 0, `{"item":"pear","n":"x"}`)
	a.drain()
	for _, a := range []instance{a, a.with("KEY=n")} {
		a.rejects("not running", "--replay")
		a.drain()
	}
	s.expect("keyed", every, "pear x")
	s.expect("shop.below", every, "pear x")
}

// An edit that builds a report again has given it the record already.
func TestAReplayLeavesOutWhatABackfillHasFed(t *testing.T) {
	s := newShop(t, 1)
	s.send("sales", 0, sale(1, "apple", 1), sale(tomorrow(), "apple", 10))
	a := s.instance("a", hasty)
	a.drain()
	a = a.withJob(hasty + "\n  added: {from: sales, columns: {sold: sum(n)}}").with("AHEAD=48h")
	a.rejects("not running", "--replay")
	a.drain()
	s.expect("shop.totals", latest, "apple 11")
	s.expect("shop.added", latest, "11")
}

func TestAReplaySurvivesKills(t *testing.T) {
	const count = 3000
	s := newShop(t, 1)
	var sales []string
	for range count {
		sales = append(sales, sale(tomorrow(), "apple", 1))
	}
	s.send("sales", 0, sales...)
	a := s.instance("a", hasty)
	a.drain("--final")
	a = a.with("AHEAD=48h")
	a.rejects("not running", "--replay")
	for _, fault := range []string{"produced:kill:2", "committed:kill:1", "committed:kill:2"} {
		faulty := a.with("WEIR_TEST_FAULT=" + fault)
		faulty.binary = faultyBinary
		faulty.command("run").expectExit(-1)
	}
	a.drain("--final")
	s.expect("shop.totals", latest, fmt.Sprint("apple ", count))
	a.rejects("has no rejects")
}

func TestRejectsAreReplayedAfterAReshardButNotAfterAReset(t *testing.T) {
	s := newShop(t, 1)
	s.send("sales", 0, sale(tomorrow(), "apple", 1))
	a := s.instance("a", hasty).with("WEIR_SHARDS=")
	a.drain()
	a.reshard(3).expectExit(0)
	s.reconnect()
	mended := a.with("AHEAD=48h")
	mended.rejects("not running", "--replay")
	mended.drain()
	s.expect("shop.totals", latest, "apple 1")

	s.send("sales", 0, sale(tomorrow(), "apple", 10))
	a.drain()
	a.rejects("not running", "--replay")
	a.command("reset", "--yes").expectExit(0)
	s.reconnect()
	mended.drain()
	mended.rejects("no rejects. This leaves out 2 rejects from before it was reset", "--replay")
	s.expect("shop.totals", latest, "apple 11")
}

func TestAReplayedChangeDoesNotOverrideALaterOne(t *testing.T) {
	const job = `name: moves
sources:
  stock: {changes: upsert, key: id, time: at, max_ahead: "${AHEAD:-1h}", fields: {id: int, units: int, at: {type: time, layout: unix}}}
views:
  all: select id, units from stock
`
	s := newSite(t)
	s.createTopic("stock", 1)
	put := func(id, units int, at int64) {
		record := &kgo.Record{Topic: s.prefix + "stock", Key: fmt.Append(nil, id)}
		if units > 0 {
			record.Value = fmt.Appendf(nil, `{"id":%d,"units":%d,"at":%d}`, id, units, at)
		}
		s.produce(s.client, record)
	}
	put(1, 10, tomorrow())
	put(1, 11, 1)
	put(2, 20, 1)
	put(2, 21, tomorrow())
	put(3, 30, tomorrow())
	put(3, 0, 0)
	a := s.instance("a", job)
	a.drain()
	s.expect("moves.all", latest, "1 11", "2 20")
	a = a.with("AHEAD=48h")
	a.start()
	s.awaitSpread("moves", "stock", 1, "a")
	a.rejects("Replayed 3 rejects. The job has no rejects", "--replay")
	s.eventually("moves.all", latest, "1 11", "2 21")
}

func TestAReplayedRecordCountsOnlyInAWindowThatIsOpen(t *testing.T) {
	s := newShop(t, 1)
	strict := shop(`minutes: {from: sales, window: 1m, columns: {sold: sum(n)}}`)
	strict = strings.Replace(strict, "    time: ts\n", "    time: ts\n    max_ahead: ${AHEAD:-1h}\n", 1)
	ahead := tomorrow() / 60 * 60
	s.send("sales", 0, sale(61, "apple", 1), sale(121, "apple", 2), sale(62, "late", 4), sale(ahead, "apple", 8))
	a := s.instance("a", strict)
	p := a.start()
	s.eventually("shop.minutes", every, "60 120 1")
	s.eventually("shop.rejects", reasons, "late minutes", "future sales")
	p.stop()
	a = a.with("AHEAD=48h")
	a.rejects("not running", "--replay")
	a.drain("--final")
	s.expect("shop.minutes", every, "60 120 1", "120 180 2", fmt.Sprint(ahead, " ", ahead+60, " 8"))
	a.rejects("has 1 reject")
}

func TestAReplayedRecordThatOutgrowsCommitsIsWrittenOnce(t *testing.T) {
	s := newShop(t, 1)
	var words []string
	for n := range 20_000 {
		words = append(words, fmt.Sprint("w", n))
	}
	padding := strings.Repeat("x", 600)
	job := hasty + `
streams:
  words: {from: sales, to: words, steps: [{explode: {word: "string_split(item, ' ')"}}, {set: {padding: "'` + padding + `'"}}, {select: [word, padding]}]}`
	job = strings.Replace(job, "by: [item], ", "", 1)
	s.send("sales", 0, sale(tomorrow(), strings.Join(words, " "), 1))
	a := s.instance("a", job).with("WEIR_MEMORY=32MiB")
	a.drain()
	a = a.with("AHEAD=48h")
	a.rejects("not running", "--replay")
	written := func(records []*kgo.Record) (lines []string) {
		for _, line := range every(records) {
			lines = append(lines, strings.TrimSuffix(line, " "+padding))
		}
		return lines
	}
	for pass := 2; len(s.read("words")) == 0; pass++ {
		faulty := a.with(fmt.Sprint("WEIR_TEST_FAULT=committed:kill:", pass))
		faulty.binary = faultyBinary
		faulty.command("run").expectExit(-1)
	}
	if len(s.read("words")) == len(words) {
		t.Fatal("it was never killed in the middle of the record")
	}
	a.drain()
	s.expect("words", written, words...)
	s.expect("shop.totals", latest, "1")
}
