package main

import (
	"fmt"
	"iter"
	"strings"
	"time"
)

// A stressCase is a small input that makes much work or much output. Its job reads the sources
// events and notes, and writes the node out.
type stressCase struct {
	name, title   string
	job           string
	events, notes iter.Seq[string]
	want          iter.Seq[string] // the rows of out, as their exact text
	updates       bool             // only each key's last row counts

	// If these are set, events come at the clock's pace, to that many partitions.
	partitions, shards int
}

const stressSource = "{fields: {ts: {type: time, layout: unix_ms}, k: int, v: int, t: string}, time: ts, topic: '${JOB}.%s'}"

// stressCases are at their base size if times is 1.
func stressCases(times int) []stressCase {
	return []stressCase{
		explodeCase(times), replaceCase(2048 * times), joinCase(times),
		countCase("updates", 20_000*times, 200, 24*60, true), rankCase(1_000_000 * times), medianCase(1_000_000 * times),
		countCase("sliding", 100_000*times, 20, 24*60, false), countCase("tumbling", 100_000*times, 20, 1, false),
		alertCase(10_000 * times), unwatchedCase(10_000 * times), wideCase(500 * times),
	}
}

func lines(n int, line func(i int) string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range n {
			if !yield(line(i)) {
				return
			}
		}
	}
}

func event(ms, k, v int, t string) string {
	return fmt.Sprintf(`{"ts":%d,"k":%d,"v":%d,"t":"%s"}`, firstCall+int64(ms), k, v, t)
}

// windowFields is the start of a row, for a window given in seconds since the first event.
func windowFields(start, size int) string {
	at := func(seconds int) string {
		return time.Unix(firstCall/1000+int64(seconds), 0).UTC().Format(time.RFC3339)
	}
	return `{"window_start":"` + at(start) + `","window_end":"` + at(start+size) + `"`
}

const secondsPerDay = 24 * 60 * 60

func explodeCase(times int) stressCase {
	words := make([]string, 25_000*times)
	for i := range words {
		words[i] = fmt.Sprintf("w%04d", i%1000)
	}
	text := strings.Join(words, " ")
	title, kept, shorten := "with the text kept", text, ""
	if times > 1 { // whole, it would make 375 GB
		title, kept, shorten = "with the text kept and its first 1,500 bytes written", text[:1500], `{set: {t: "left(t, 1500)"}}, `
	}
	return stressCase{
		name: "explode", title: fmt.Sprintf("`explode` of %s KB into %s words, %s", count(150*times), count(len(words)), title),
		job:    `streams: {out: {from: events, steps: [{explode: {word: "split(t, ' ')"}}, ` + shorten + `{select: [word, t]}]}}`,
		events: lines(1, func(int) string { return event(0, 0, 0, text) }),
		want:   lines(len(words), func(i int) string { return `{"word":"` + words[i] + `","t":"` + kept + `"}` }),
	}
}

func replaceCase(records int) stressCase {
	text := strings.Repeat("x", 2000)
	return stressCase{
		name: "replace", title: "`length(replace(t, 'x', t))` of " + count(records) + " texts of 2,000 characters",
		job:    `streams: {out: {from: events, steps: [{set: {n: "length(replace(t, 'x', t))"}}, {select: [v, n]}]}}`,
		events: lines(records, func(i int) string { return event(i, 0, i, text) }),
		want:   lines(records, func(i int) string { return fmt.Sprintf(`{"v":%d,"n":4000000}`, i) }),
	}
}

// joinCase's wide row comes last, so that it meets all its partners at once.
func joinCase(times int) stressCase {
	partners, text := 200_000*times, strings.Repeat("0123456789", 1000)
	title, written, shorten := "", `"`+text+`"`, ""
	if times > 1 { // whole, it would make 20 GB
		title, written, shorten = ", with its length written", "10000", "{set: {t: length(t)}}, "
	}
	return stressCase{
		name: "join", title: "A row of 10 KB joins " + count(partners) + " partners" + title,
		job:    `streams: {out: {from: notes, steps: [{join: {with: events, by: [k], within: 1h}}, ` + shorten + `{select: [events_v, t]}]}}`,
		events: lines(partners, func(i int) string { return event(i, 0, i, "") }),
		notes:  lines(1, func(int) string { return event(partners, 0, 0, text) }),
		want:   lines(partners, func(i int) string { return fmt.Sprintf(`{"events_v":%d,"t":%s}`, i, written) }),
	}
}

// countCase has an event a second, in windows of some minutes that start every minute.
func countCase(name string, records, groups, minutes int, updates bool) stressCase {
	window, emit := "window: 1m", ""
	if minutes > 1 {
		window = fmt.Sprintf("window: {size: %dd, every: 1m}", minutes*60/secondsPerDay)
	}
	if updates {
		emit = ", emit: updates"
	}
	return stressCase{
		name: name, title: fmt.Sprintf("`%s%s`, %s records in %s groups", window, emit, count(records), count(groups)), updates: updates,
		job:    "reports: {out: {from: events, by: [k], " + window + emit + ", columns: {n: count(*)}}}",
		events: lines(records, func(i int) string { return event(1000*i, i%groups, 0, "") }),
		want: func(yield func(string) bool) {
			for start := 60 - 60*minutes; start < records; start += 60 {
				from, to := max(start, 0), min(start+60*minutes, records)
				window := windowFields(start, 60*minutes)
				for first := from; first < min(from+groups, to); first++ {
					if !yield(fmt.Sprintf(`%s,"k":%d,"n":%d}`, window, first%groups, (to-first+groups-1)/groups)) {
						return
					}
				}
			}
		},
	}
}

// scrambled permutes the numbers below n, unless n is a multiple of this prime.
func scrambled(i, n int) int { return i * 7919 % n }

func rankCase(groups int) stressCase {
	day := windowFields(0, secondsPerDay)
	return stressCase{
		name: "rank", title: "Ranks of all " + count(groups) + " groups of one window",
		job:    "reports: {out: {from: events, by: [k], window: 1d, columns: {total: sum(v)}, order: total desc}}",
		events: lines(groups, func(i int) string { return event(i, i, scrambled(i, groups), "") }),
		want: lines(groups, func(i int) string {
			return fmt.Sprintf(`%s,"k":%d,"total":%d,"rank":%d}`, day, i, scrambled(i, groups), groups-scrambled(i, groups))
		}),
	}
}

func medianCase(values int) stressCase {
	return stressCase{
		name: "median", title: "The exact median of " + count(values) + " values in one window",
		job:    "reports: {out: {from: events, window: 1d, columns: {middle: median(v)}}}",
		events: lines(values, func(i int) string { return event(i, 0, scrambled(i, values), "") }),
		want:   lines(1, func(int) string { return fmt.Sprintf(`%s,"middle":%d.5}`, windowFields(0, secondsPerDay), values/2-1) }),
	}
}

const failuresBySecond = `{from: events, by: [k], window: 1s, columns: {failed: count(*) filter (where v = 0)}}`

// oneEventEach has a new group every second. One in a hundred has failed.
func oneEventEach(groups int) iter.Seq[string] {
	return lines(groups, func(i int) string { return event(1000*i, i, i%100, "") })
}

func alertCase(groups int) stressCase {
	return stressCase{
		name: "alert", title: "An alert on 1 s windows, " + count(groups) + " groups of one record",
		job:    "reports: {seconds: " + failuresBySecond + "}\nalerts: {out: {from: seconds, when: failed > 0}}",
		events: oneEventEach(groups),
		want: lines(2*groups/100, func(i int) string {
			k, after := i/2*100, i%2
			return fmt.Sprintf(`%s,"k":%d,"failed":%d,"alert_state":%q}`, windowFields(k+after, 1), k, 1-after, []string{"firing", "resolved"}[after])
		}),
	}
}

func unwatchedCase(groups int) stressCase {
	return stressCase{
		name: "no-alert", title: "Those 1 s windows without the alert, " + count(groups) + " groups",
		job:    "reports: {out: " + failuresBySecond + "}",
		events: oneEventEach(groups),
		want: lines(groups, func(i int) string {
			return fmt.Sprintf(`%s,"k":%d,"failed":%d}`, windowFields(i, 1), i, 1-min(i%100, 1))
		}),
	}
}

// The light traffic of wideCase.
const (
	lightPerSecond = 100
	lightSeconds   = 15
)

func wideCase(partitions int) stressCase {
	const groups, records = 20, lightPerSecond * lightSeconds
	return stressCase{
		name: "wide", partitions: partitions, shards: 256,
		title:  fmt.Sprintf("%s partitions and 256 shards, %d records a second for %d s", count(partitions), lightPerSecond, lightSeconds),
		job:    "reports: {out: {from: events, by: [k], window: 1m, columns: {n: count(*)}}}",
		events: lines(records, func(i int) string { return event(i*1000/lightPerSecond, i%groups, 0, "") }),
		want:   lines(groups, func(k int) string { return fmt.Sprintf(`%s,"k":%d,"n":%d}`, windowFields(0, 60), k, records/groups) }),
	}
}
