package main

import (
	"fmt"
	"iter"
	"math/rand"
	"strconv"
)

const (
	partitions = 12
	perSecond  = 22_000 // of event time, which is 1.9 billion calls a day
	firstCall  = 1_767_225_600_000
	// Each partition ends with a call at closingTime, so that every engine closes all earlier windows.
	// The window of those calls is not compared.
	closingTime = firstCall + 7*24*3_600_000
)

// A dataset is a seeded log of an API gateway.
type dataset struct {
	format  string // json, csv or avro
	records int
	users   int  // if set, calls cycle through exactly this many users in a scrambled order
	padding int  // zeros after each trace ID, which make the log highly compressible
	replies bool // it is the log of the services behind the gateway, with a record for each call
}

func (d dataset) name() string {
	if d.replies {
		return fmt.Sprintf("replies-%d.%s", d.records, d.format)
	}
	return fmt.Sprintf("calls-%d-%d-%d.%s", d.records, d.users, d.padding, d.format)
}

// A call is one record. Names are held as their numbers.
type call struct {
	ts, service, kind, app, user, region, version, bytes, code, ms int64
	trace                                                          [2]uint64
}

// A reply is logged by the service that took a call.
type reply struct {
	delay, status int64
	stray         bool // its trace ID is no call's
}

// reply is drawn from the trace ID's random bits. One in fifty is a stray, and as many take about five seconds.
func (c *call) reply() reply {
	r := reply{delay: c.ms, status: [...]int64{200, 200, 200, 200, 200, 204, 304, 404}[c.trace[1]%8], stray: c.trace[0]%50 == 0}
	if c.trace[0]%50 == 1 {
		r.delay = 4990 + int64(c.trace[1]>>8%20)
	}
	return r
}

// partitionOf spreads records evenly, and puts no reply in the partition of its call.
func (d dataset) partitionOf(i int) int32 {
	if d.replies {
		i += 5
	}
	return int32(i % partitions)
}

// calls yields the log with each call's position.
func (d dataset) calls() iter.Seq2[int, *call] {
	return func(yield func(int, *call) bool) {
		r := rand.New(rand.NewSource(1))
		services, apps := rand.NewZipf(r, 1.1, 1, 499), rand.NewZipf(r, 1.1, 1, 9_999)
		codes := []int64{7, 15, 27, 400, 403, 500, 503}
		var c call
		for i := range d.records {
			c = call{}
			if r.Intn(5) == 0 {
				c.kind = 1
			}
			if r.Intn(25) == 0 {
				c.code = codes[r.Intn(len(codes))]
			}
			c.ts = firstCall + int64(i/(perSecond/1000)) + r.Int63n(2000)
			c.service, c.app, c.user = int64(services.Uint64()), int64(apps.Uint64()), int64(r.Intn(1_000_000))
			c.region, c.version = int64(r.Intn(6)), int64(1+r.Intn(3))
			c.bytes, c.ms = int64(100+r.Intn(8000)), 1+int64(r.ExpFloat64()*40)
			c.trace = [2]uint64{r.Uint64(), r.Uint64()}
			if d.users > 0 {
				const prime = 2_654_435_761
				c.user = int64(i) * prime % int64(d.users)
			}
			if i >= d.records-partitions {
				c.ts = closingTime
			}
			if !yield(i, &c) {
				return
			}
		}
	}
}

// A field is a position in a record.
type field int

const (
	fieldTS field = iota
	fieldService
	fieldKind
	fieldApp
	fieldUser
	fieldRegion
	fieldVersion
	fieldBytes
	fieldError
	fieldMS
	fieldTrace
	fieldCount

	fieldStatus = fieldCount // of the reply
)

func (f field) String() string {
	return [...]string{"ts", "service", "kind", "app", "user", "region", "version", "bytes", "error", "ms", "trace", "status"}[f]
}

func (f field) isText() bool { return f >= fieldService && f <= fieldVersion || f == fieldTrace }

func (c *call) appendField(b []byte, f field) []byte {
	switch f {
	case fieldService:
		return append(appendPadded(append(b, "shop.api"...), uint64(c.service), 10, 3), ".get"...)
	case fieldKind:
		return append(b, [...]string{"read", "write"}[c.kind]...)
	case fieldApp:
		return appendPadded(append(b, "app"...), uint64(c.app), 10, 5)
	case fieldUser:
		return appendPadded(append(b, 'u'), uint64(c.user), 10, 7)
	case fieldRegion:
		return append(b, [...]string{"eu-west", "eu-north", "us-east", "us-west", "ap-south", "ap-east"}[c.region]...)
	case fieldVersion:
		return strconv.AppendInt(append(b, 'v'), c.version, 10)
	case fieldTrace:
		return appendPadded(appendPadded(b, c.trace[0], 16, 16), c.trace[1], 16, 16)
	case fieldStatus:
		return strconv.AppendInt(b, c.reply().status, 10)
	default:
		return strconv.AppendInt(b, c.number(f), 10)
	}
}

func (c *call) number(f field) int64 {
	return [...]int64{fieldTS: c.ts, fieldBytes: c.bytes, fieldError: c.code, fieldMS: c.ms}[f]
}

func (d dataset) appendRecord(b []byte, c *call) []byte {
	if d.replies {
		return appendReply(b, *c)
	}
	if d.format == "avro" {
		return appendAvro(b, c)
	}
	isJSON := d.format == "json"
	if isJSON {
		b = append(b, '{')
	}
	for f := range fieldCount {
		if f > 0 {
			b = append(b, ',')
		}
		if isJSON {
			b = append(append(append(b, '"'), f.String()...), `":`...)
		}
		quoted := isJSON && f.isText()
		if quoted {
			b = append(b, '"')
		}
		b = c.appendField(b, f)
		if f == fieldTrace && d.padding > 0 {
			b = appendPadded(b, 0, 10, d.padding)
		}
		if quoted {
			b = append(b, '"')
		}
	}
	if isJSON {
		b = append(b, '}')
	}
	return b
}

func appendReply(b []byte, c call) []byte {
	r := c.reply()
	if r.stray {
		c.trace[0]++
	}
	b = strconv.AppendInt(append(b, `{"ts":`...), c.ts+r.delay, 10)
	b = c.appendField(append(b, `,"trace":"`...), fieldTrace)
	b = strconv.AppendInt(append(b, `","status":`...), r.status, 10)
	b = appendPadded(append(b, `,"host":"backend-`...), c.trace[1]>>16%200, 10, 3)
	return append(b, `"}`...)
}

func appendPadded(b []byte, v uint64, base, width int) []byte {
	digits := strconv.AppendUint(make([]byte, 0, 20), v, base)
	for range width - len(digits) {
		b = append(b, '0')
	}
	return append(b, digits...)
}
