package main

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The auction site of Nexmark (Tucker and others, 2002), with the proportions, skew and record sizes of Apache Beam's defaults.
const (
	epochPeople, epochAuctions, epochBids = 1, 3, 46
	epochEvents                           = epochPeople + epochAuctions + epochBids

	eventsPerMillisecond = 10
	firstID              = 1000
	activePeople         = 1000
	openAuctions         = 100
	hotFor               = 100 // IDs, after which another is the hot one
	lead                 = 10  // an event may name an ID that is yet to come

	// An auction is open for up to twice as long as it takes for openAuctions more to begin.
	auctionMilliseconds = openAuctions * epochEvents / epochAuctions / eventsPerMillisecond
)

// A nexmark is a seeded history. Each epoch has a person, then auctions, then bids.
type nexmark struct{ epochs int }

type (
	person  struct{ ts, id int64 }
	auction struct{ ts, id, expires, seller, category, reserve int64 }
	bid     struct{ ts, auction, bidder, price int64 }
)

func timeOf(epoch, event int) int64 {
	return firstCall + int64(epoch*epochEvents+event)/eventsPerMillisecond
}

// recent draws one of the latest IDs, or the hot one with the given odds.
func recent(r *rand.Rand, last, active int, hot float64) int64 {
	if r.Float64() < hot {
		return int64(firstID + last/hotFor*hotFor)
	}
	oldest := max(last+1-active, 0)
	return int64(firstID + oldest + r.IntN(last+1-oldest+lead))
}

// price is in cents, and spread evenly over six orders of magnitude.
func price(r *rand.Rand) int64 { return int64(100 * math.Pow(10, 6*r.Float64())) }

func (n nexmark) people() iter.Seq[person] {
	return func(yield func(person) bool) {
		for epoch := range n.epochs {
			if !yield(person{timeOf(epoch, 0), int64(firstID + epoch)}) {
				return
			}
		}
	}
}

func (n nexmark) auctions() iter.Seq[auction] {
	return func(yield func(auction) bool) {
		r := rand.New(rand.NewPCG(1, 1))
		for i := range n.epochs * epochAuctions {
			epoch := i / epochAuctions
			ts := timeOf(epoch, epochPeople+i%epochAuctions)
			if !yield(auction{ts, int64(firstID + i), ts + 1 + r.Int64N(2*auctionMilliseconds), recent(r, epoch, activePeople, 0.75), 10 + r.Int64N(5), price(r) + price(r)}) {
				return
			}
		}
	}
}

// bids has no ties, so every rank has one right answer: an auction's prices differ, as do the times of a bidder's bids for it.
func (n nexmark) bids() iter.Seq[bid] {
	return func(yield func(bid) bool) {
		r := rand.New(rand.NewPCG(2, 2))
		var open [4 * openAuctions][]bid // by auction
		for i := range n.epochs * epochBids {
			epoch := i / epochBids
			b := bid{timeOf(epoch, epochPeople+epochAuctions+i%epochBids), recent(r, (epoch+1)*epochAuctions-1, openAuctions, 0.5), recent(r, epoch, activePeople, 0.75), price(r)}
			earlier := &open[b.auction%int64(len(open))]
			if len(*earlier) > 0 && (*earlier)[0].auction != b.auction {
				*earlier = (*earlier)[:0]
			}
			for slices.ContainsFunc(*earlier, func(other bid) bool { return other.price == b.price }) {
				b.price++
			}
			for slices.ContainsFunc((*earlier)[max(len(*earlier)-eventsPerMillisecond, 0):], func(other bid) bool { return other.ts == b.ts && other.bidder == b.bidder }) {
				b.bidder = recent(r, epoch, activePeople, 0)
			}
			if *earlier = append(*earlier, b); !yield(b) {
				return
			}
		}
	}
}

type nexmarkEvent interface {
	// appendJSON draws the fields that no expected result depends on.
	appendJSON([]byte, *rand.Rand) []byte
}

func tableOf[E nexmarkEvent](n nexmark, name string, perEpoch int, events iter.Seq[E]) table {
	return table{topic: fmt.Sprintf("bench-%s-%d.json", name, n.epochs), size: n.epochs * perEpoch, records: func(yield func(*kgo.Record) bool) {
		r, written := rand.New(rand.NewPCG(3, 3)), 0
		var scratch []byte
		for e := range events {
			scratch = e.appendJSON(scratch[:0], r)
			if !yield(&kgo.Record{Partition: int32(written % partitions), Value: slices.Clone(scratch)}) {
				return
			}
			written++
		}
	}}
}

func appendInt(b []byte, before string, v int64) []byte {
	return strconv.AppendInt(append(b, before...), v, 10)
}

func appendLetters(b []byte, before string, r *rand.Rand, least, most int) []byte {
	b = append(b, before...)
	var random uint64
	for i := range least + r.IntN(most-least+1) {
		if i%12 == 0 {
			random = r.Uint64()
		}
		b, random = append(b, 'a'+byte(random%26)), random/26
	}
	return b
}

func appendOneOf(b []byte, before string, r *rand.Rand, choices ...string) []byte {
	return append(append(b, before...), choices[r.IntN(len(choices))]...)
}

func (p person) appendJSON(b []byte, r *rand.Rand) []byte {
	b = appendInt(appendInt(b, `{"ts":`, p.ts), `,"id":`, p.id)
	b = appendLetters(appendLetters(b, `,"name":"`, r, 3, 7), " ", r, 4, 8)
	b = appendLetters(appendLetters(b, `","email":"`, r, 3, 7), "@", r, 3, 5)
	b = appendInt(b, `.example","card":"`, 1e15+r.Int64N(9e15))
	b = appendOneOf(b, `","city":"`, r, "Bend", "Boise", "Cheyenne", "Kent", "Los Angeles", "Phoenix", "Portland", "Seattle")
	b = appendOneOf(b, `","state":"`, r, "AZ", "CA", "ID", "OR", "WA", "WY")
	return append(appendLetters(b, `","extra":"`, r, 112, 168), `"}`...)
}

func (a auction) appendJSON(b []byte, r *rand.Rand) []byte {
	b = appendInt(appendInt(b, `{"ts":`, a.ts), `,"id":`, a.id)
	b = appendLetters(appendLetters(b, `,"item":"`, r, 3, 20), `","description":"`, r, 3, 100)
	b = appendInt(appendInt(appendInt(b, `","initial":`, a.reserve/2), `,"reserve":`, a.reserve), `,"expires":`, a.expires)
	b = appendInt(appendInt(b, `,"seller":`, a.seller), `,"category":`, a.category)
	return append(appendLetters(b, `,"extra":"`, r, 312, 468), `"}`...)
}

// appendJSON gives half of the bids one of four large channels, and the others one of ten thousand.
func (e bid) appendJSON(b []byte, r *rand.Rand) []byte {
	b = appendInt(appendInt(appendInt(appendInt(b, `{"ts":`, e.ts), `,"auction":`, e.auction), `,"bidder":`, e.bidder), `,"price":`, e.price)
	channel := r.Int64N(20_000)
	if channel < 10_000 {
		b = appendInt(b, `,"channel":"channel-`, channel)
	} else {
		channel = 10_000 + channel%4
		b = append(append(b, `,"channel":"`...), [...]string{"Apple", "Baidu", "Facebook", "Google"}[channel%4]...)
	}
	path := uint64(channel) * 0x9e3779b97f4a7c15
	b = strconv.AppendUint(append(b, `","url":"https://auctions.example/`...), path>>44, 32)
	b = strconv.AppendUint(append(b, '/'), path>>24%(1<<20), 32)
	b = append(strconv.AppendUint(append(b, '/'), path>>4%(1<<20), 32), "/item.htm?query=1"...)
	if channel < 9_000 {
		b = appendInt(b, "&channel_id=", channel)
	}
	return append(appendLetters(b, `","extra":"`, r, 54, 82), `"}`...)
}
