package shuffle

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/wire"
)

// Never is earlier than any event time, and Forever is later.
const (
	Never   = math.MinInt64
	Forever = math.MaxInt64
)

// Progress is how far one source partition has come, or one shard of an operator.
//
// A shard is idle once its input is and it has nothing left to give. Its Silence is then one more
// than the time by which the clock has run on from its Watermark.
type Progress struct {
	Source      uint64 // or the operator's stage
	Incarnation uint64 // changes when the source's topic is recreated
	Partitions  int32  // of the source: one that has not been heard from holds every window open
	Partition   int32
	OfOperator  bool

	Newest    int64         // the greatest event time read, or Never
	Watermark int64         // or Never
	Slack     uint64        // how far behind Watermark its rows may still be; see Summary.Floor
	Silence   time.Duration // since its last record, once it is idle; else 0
	Round     uint64        // the group's assignment under which it was sent

	Drain uint64 // the drain whose end it has reached; else 0
	Until int64  // that drain closes what ends by then: the clock less the lateness, or Forever
}

// A Summary is the progress of several partitions together. An instance sends one for all its active
// partitions of a source and one for the idle, so the cost follows instances and not partitions.
type Summary struct {
	Progress          // with no Partition
	Members  *big.Int // a bit for each partition
}

// Floor is the watermark that the partitions would have if none of them counted as idle. No row of theirs is earlier.
func (p Progress) Floor() int64 { return p.Watermark - int64(p.Slack) }

// SetFloor sets Slack.
func (p *Progress) SetFloor(floor int64) { p.Slack = uint64(p.Watermark - min(floor, p.Watermark)) }

// Running is where the clock has taken an idle partition's event time.
func (p Progress) Running() int64 {
	if p.Silence == 0 || p.Watermark == Never {
		return Never
	}
	return min(p.Watermark, Forever-int64(p.Silence)) + int64(p.Silence)
}

// Summarize combines the progress of partitions that are alike in all but their times.
func Summarize(all ...Progress) (summaries []Summary) {
	for _, p := range all {
		i := slices.IndexFunc(summaries, func(s Summary) bool {
			return s.Source == p.Source && s.Incarnation == p.Incarnation && s.Round == p.Round && s.Drain == p.Drain && s.Until == p.Until && (s.Silence == 0) == (p.Silence == 0)
		})
		if i < 0 {
			i, summaries = len(summaries), append(summaries, Summary{p, new(big.Int)})
		}
		summaries[i].add(p)
	}
	return summaries
}

// add follows the rules of the shards' clocks: among a source's idle partitions the one that is furthest
// ahead sets the time, and in every other case the slowest does.
func (s *Summary) add(p Progress) {
	s.Members.SetBit(s.Members, int(p.Partition), 1)
	floor := min(s.Floor(), p.Floor())
	switch {
	case p.Silence == 0:
		s.Watermark = min(s.Watermark, p.Watermark)
	case p.OfOperator:
		running := min(s.Running(), p.Running())
		s.Watermark = min(s.Watermark, p.Watermark)
		s.Silence = max(time.Duration(running-s.Watermark), 1)
	case cmp.Or(cmp.Compare(p.Watermark, s.Watermark), cmp.Compare(p.Silence, s.Silence)) > 0:
		s.Watermark, s.Silence = p.Watermark, p.Silence
	}
	s.SetFloor(floor)
	s.Partition, s.Partitions, s.Newest = 0, max(s.Partitions, p.Partitions), max(s.Newest, p.Newest)
}

// Append encodes the summary. It starts as a single partition's progress does in format 1.
func (s Summary) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, s.Source), s.Incarnation)
	dst = append(binary.AppendUvarint(dst, uint64(s.Partitions)), 0)
	dst = binary.AppendVarint(binary.AppendVarint(dst, s.Newest), s.Newest-s.Watermark)
	dst = binary.AppendUvarint(binary.AppendVarint(dst, int64(s.Silence)), s.Round)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, s.Drain), s.Slack)
	return wire.AppendBytes(binary.AppendVarint(dst, s.Until), s.Members.Bytes())
}

// Progress writes summaries.
func (w *Writer) Progress(summaries []Summary) {
	var body []byte
	for _, s := range summaries {
		body = s.Append(body)
	}
	if body != nil {
		w.section(KindSummary, body)
	}
}

// maxPartitions is far more than a topic can have. It keeps a damaged number from taking much memory.
const maxPartitions = 1 << 24

// ReadProgress reads a KindSummary section, or a KindProgress section as summaries of one partition each.
func ReadProgress(kind Kind, body []byte) ([]Summary, error) {
	return readAll(body, func(r *wire.Reader) Summary {
		s := Summary{Progress{Source: r.Uint64(), Incarnation: r.Uint64(), Partitions: int32(r.Uvarint())}, new(big.Int)}
		partition := r.Uvarint()
		s.Newest = r.Varint()
		s.Watermark = s.Newest - r.Varint()
		s.Silence, s.Round, s.Drain = time.Duration(r.Varint()), r.Uvarint(), r.Uvarint()
		if kind == KindProgress {
			s.Until = Forever
			s.Members.SetBit(s.Members, int(min(partition, maxPartitions)), 1)
		} else {
			s.Slack, s.Until = r.Uvarint(), r.Varint()
			s.Members.SetBytes(r.Bytes())
		}
		return s
	})
}
