package watch

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
)

const (
	tallyStep   = 100_000 // offsets
	maxCauses   = 200     // that are told apart; the others share one for each reason
	maxExamples = 3
	// The rejects of one record are written in one commit, so this many records apart at most.
	rememberedRecords = 100_000
	// lastRecords of a source's partition tell how much of it is being rejected.
	lastRecords = 100
)

// Rejects sum up the rejects topic. A record counts once, however many nodes have rejected it.
type Rejects struct {
	AsOf    int64    `json:"asOf"` // 0 before the first count
	Total   int64    `json:"total"`
	Unread  int64    `json:"unread,omitempty"`  // offsets that are still to be counted
	Trimmed bool     `json:"trimmed,omitempty"` // Kafka has deleted older ones
	Causes  []Cause  `json:"causes"`            // the latest first
	Failing []Strain `json:"failing,omitempty"`
	Error   string   `json:"error,omitempty"`
}

// A Strain says how many of the last records of a source have been rejected.
type Strain struct {
	Source   string `json:"source"`
	Rejected int64  `json:"rejected"`
	Of       int64  `json:"of"`
}

// A Cause is the rejects whose errors differ only in their values.
type Cause struct {
	Nodes    []string `json:"nodes"`
	Reason   string   `json:"reason"`
	Others   bool     `json:"others,omitempty"` // it stands for all the causes beyond maxCauses
	Count    int64    `json:"count"`
	First    int64    `json:"first"`
	Examples []Reject `json:"examples"` // the latest first
}

// A Reject is one record. Its texts are clipped, and show bytes that are not printable as escapes.
type Reject struct {
	Time      int64  `json:"time"`
	Error     string `json:"error"`
	Record    string `json:"record"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// A tally reads each reject once: those that are new first, and then back to the topic's start.
type tally struct {
	ends   map[int32]int64
	unread []span // the newest last

	read, total int64
	causes      map[string]*Cause
	seen        [2]map[uint64]bool // records, and records with a cause; the older half is forgotten
	latest      map[kafka.Partition]*latestRejects
}

type latestRejects struct {
	offsets []int64 // the greatest, in order
	time    int64
}

func (w *Watcher) askForRejects(s *snapshot) (await func() Rejects) {
	topic := w.rejectsTopic()
	answer := w.rejects.get(demand{wait: briefWait}, func(ctx context.Context) outcome[Rejects] {
		before := w.tally.read
		work, err := w.tally.step(ctx, s, topic)
		rejects := w.tally.sum(s, w)
		if err != nil {
			rejects.Error = fmt.Sprintf("cannot read %s: %v", topic, err)
		}
		made := outcome[Rejects]{value: rejects, cost: work, least: backoff(err)}
		if err == nil && w.tally.read-before <= fewRows {
			made.most = troubleLasts
		}
		return made
	})
	return func() Rejects {
		rejects, asOf := answer()
		if !asOf.IsZero() {
			rejects.AsOf = asOf.UnixMilli()
		}
		return rejects
	}
}

// extend notes what the topic has gained and lost.
func (t *tally) extend(s *snapshot, topic string) {
	for i, e := range s.topics[topic] {
		if t.ends == nil || e.known && e.stable < t.ends[int32(i)] { // it was made anew
			*t = tally{ends: map[int32]int64{}, causes: map[string]*Cause{}, seen: [2]map[uint64]bool{{}, {}}, latest: map[kafka.Partition]*latestRejects{}}
		}
	}
	for i, e := range s.topics[topic] {
		p := kafka.Partition{Topic: topic, Index: int32(i)}
		if last := slices.IndexFunc(t.unread, func(u span) bool { return u.Partition == p && u.until == t.ends[p.Index] }); e.known && last >= 0 {
			t.unread[last].until = e.stable
		} else if e.known {
			t.unread = append(t.unread, span{p, t.ends[p.Index], e.stable})
		}
		t.ends[p.Index] = max(t.ends[p.Index], e.stable)
	}
	for i, u := range t.unread {
		t.unread[i].from = max(u.from, s.offsetRange(u.Partition).start)
	}
	t.unread = slices.DeleteFunc(t.unread, func(u span) bool { return u.from >= u.until })
}

func (t *tally) step(ctx context.Context, s *snapshot, topic string) (work time.Duration, _ error) {
	if t.extend(s, topic); len(t.unread) == 0 {
		return 0, nil
	}
	r, err := s.connection.readers.borrow()
	if err != nil {
		return 0, err
	}
	defer s.connection.readers.giveBack(r)
	share := tallyStep / int64(min(len(t.unread), len(t.ends)))
	for left, i := int64(tallyStep), len(t.unread)-1; left > 0 && i >= 0; i-- {
		u := t.unread[i]
		part := span{u.Partition, max(u.from, u.until-share), u.until}
		next := part.from
		err = r.read(ctx, []span{part}, func(_ kafka.Partition, b *record.Batch) {
			for j := range b.Values {
				t.add(b, j)
				next, t.read = b.Offsets[j]+1, t.read+1
			}
		})
		if left, t.unread[i].until = left-(part.until-part.from), part.from; err != nil {
			t.unread = append(t.unread, span{u.Partition, next, part.until})
			break
		}
	}
	return r.work, err
}

// withoutValues drops what differs between the errors of one cause: quoted texts, and numbers and times.
func withoutValues(dst, text []byte) []byte {
	text, _, _ = bytes.Cut(text, []byte(" (row "))
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	inWord := func(c byte) bool { return isDigit(c) || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }
	for i := 0; i < len(text); i++ {
		switch c, afterWord := text[i], i > 0 && inWord(text[i-1]); {
		case c == '"' || c == '\'' && !afterWord:
			for i++; i < len(text) && text[i] != c; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case !afterWord && (isDigit(c) || c == '-' && i+1 < len(text) && isDigit(text[i+1])):
			for i+1 < len(text) && (inWord(text[i+1]) || strings.IndexByte(":.+-", text[i+1]) >= 0) {
				i++
			}
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func (t *tally) add(b *record.Batch, i int) {
	var reasonText, message, nodeText, topic []byte
	partition, offset := int64(-1), int64(-1)
	for name, value := range b.Headers[i].All() { // Weir's own come last
		switch string(name) {
		case record.ReasonHeader:
			reasonText = value
		case record.ErrorHeader:
			message = value
		case record.NodeHeader:
			nodeText = value
		case record.TopicHeader:
			topic = value
		case record.PartitionHeader:
			partition, _ = strconv.ParseInt(string(value), 10, 32) // only another program writes what is no number
		case record.OffsetHeader:
			offset, _ = strconv.ParseInt(string(value), 10, 64)
		}
	}
	reason, origin := printable(reasonText), kafka.Partition{Topic: printable(topic), Index: int32(partition)}
	key := reason
	if reason != string(record.Late) { // whose error names each node's window
		key = string(withoutValues(append(make([]byte, 0, 256), reason...), message))
	}
	others := t.causes[key] == nil && len(t.causes) >= maxCauses
	if others {
		key = "others " + string(record.Reasons()[max(slices.Index(record.Reasons(), record.Reason(reason)), 0)])
	}
	at, cause := b.Timestamps[i], t.causes[key]
	if cause == nil {
		cause = &Cause{Reason: reason, Others: others, First: at}
		t.causes[key] = cause
	}
	if node := printable(nodeText); !slices.Contains(cause.Nodes, node) && len(cause.Nodes) < maxCauses {
		cause.Nodes = append(cause.Nodes, node)
	}

	// The rows of one message share its offset. What was made of many records has none, and always counts.
	isRecord := offset >= 0
	id := xxh3.HashSeed(b.Values[i], xxh3.HashStringSeed(origin.Topic, uint64(offset)<<16^uint64(partition)))
	if !isRecord || t.isNew(id) {
		t.total++
	}
	if isRecord && !t.isNew(xxh3.HashStringSeed(key, id)) {
		return
	}
	if cause.Count, cause.First = cause.Count+1, min(cause.First, at); len(cause.Examples) < maxExamples || at >= cause.Examples[maxExamples-1].Time {
		example := Reject{at, printable(message), printable(b.Values[i]), origin.Topic, origin.Index, offset}
		place, _ := slices.BinarySearchFunc(cause.Examples, at, func(r Reject, at int64) int { return cmp.Compare(at, r.Time) })
		cause.Examples = slices.Insert(cause.Examples, place, example)[:min(len(cause.Examples)+1, maxExamples)]
	}
	if isRecord {
		t.noteOffset(origin, offset, at)
	}
}

func (t *tally) isNew(id uint64) bool {
	if t.seen[0][id] || t.seen[1][id] {
		return false
	}
	if len(t.seen[0]) >= 2*rememberedRecords {
		t.seen = [2]map[uint64]bool{{}, t.seen[0]}
	}
	t.seen[0][id] = true
	return true
}

func (t *tally) noteOffset(p kafka.Partition, offset, at int64) {
	if t.latest[p] == nil {
		t.latest[p] = new(latestRejects)
	}
	l := t.latest[p]
	if place, known := slices.BinarySearch(l.offsets, offset); !known {
		l.offsets = slices.Insert(l.offsets, place, offset)
		l.offsets = l.offsets[max(len(l.offsets)-lastRecords, 0):]
	}
	l.time = max(l.time, at)
}

func (t *tally) sum(s *snapshot, w *Watcher) Rejects {
	out := Rejects{Total: t.total, Causes: []Cause{}}
	for _, u := range t.unread {
		out.Unread += u.until - u.from
	}
	out.Trimmed = slices.ContainsFunc(s.topics[w.rejectsTopic()], func(e offsetRange) bool { return e.start > 0 })
	for _, key := range slices.Sorted(maps.Keys(t.causes)) {
		if cause := *t.causes[key]; cause.Count > 0 {
			cause.Nodes, cause.Examples = slices.Sorted(slices.Values(cause.Nodes)), slices.Clone(cause.Examples)
			out.Causes = append(out.Causes, cause)
		}
	}
	slices.SortStableFunc(out.Causes, func(a, b Cause) int { return cmp.Compare(b.Examples[0].Time, a.Examples[0].Time) })
	for i, source := range w.sources {
		if strain := t.strain(s, s.partitionsOf(i), w.stallAfter); strain.Rejected > 0 {
			strain.Source = source.Name
			out.Failing = append(out.Failing, strain)
		}
	}
	return out
}

// strain looks at the last records of the partitions that have been heard of late.
func (t *tally) strain(s *snapshot, partitions []kafka.Partition, recently time.Duration) (out Strain) {
	var heard int64
	for _, p := range partitions {
		heard = max(heard, s.checkpoints[p].Heard)
	}
	for _, p := range partitions {
		end, l := s.checkpoints[p].Offset, cmp.Or(t.latest[p], new(latestRejects))
		if s.checkpoints[p].Heard < heard-time.Minute.Milliseconds() {
			continue
		}
		if len(l.offsets) > 0 && s.at.Sub(time.UnixMilli(l.time)) < recently { // the position may be a commit ahead of the rejects
			end = l.offsets[len(l.offsets)-1] + 1
		}
		start := min(max(end-lastRecords, s.offsetRange(p).start), end)
		first, _ := slices.BinarySearch(l.offsets, start)
		beyond, _ := slices.BinarySearch(l.offsets, end)
		out.Rejected, out.Of = out.Rejected+int64(beyond-first), out.Of+end-start
	}
	return out
}
