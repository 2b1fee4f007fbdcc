package format

import (
	"encoding/binary"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/data/vec"
)

func TestFarTimesAsText(t *testing.T) {
	expect(t, source(CSV, "t:time"), "9999-12-31", "9999-12-31T00:00:00Z", "0001-01-01 00:00:00", "0001-01-01T00:00:00Z", "1753/01/01", "1753-01-01T00:00:00Z",
		"9999-12-31T23:59:59.9999999Z", "9999-12-31T23:59:59.9999999Z", "0000-01-01", "!outside the years 1 to 9999", "3000-01-01 00:00:00.0001", "!finer than milliseconds")
	expect(t, source(CSV, "t:%m/%d/%Y"), "12/31/2999", "2999-12-31T00:00:00Z", "1/1/0001", "0001-01-01T00:00:00Z", "1/1/24", "!is not a time")
	expect(t, source(JSON, "t:unix"), `{"t":253402300799}`, "9999-12-31T23:59:59Z", `{"t":253402300799.999999}`, "9999-12-31T23:59:59.999999Z",
		`{"t":-62135596800}`, "0001-01-01T00:00:00Z", `{"t":-30610223999.75}`, "1000-01-01T00:00:00.25Z", `{"t":2.534022144e11}`, "9999-12-31T00:00:00Z",
		`{"t":9222500000}`, "2262-04-01T21:33:20Z", `{"t":1767225600250}`, "!is its layout really unix?", `{"t":1e99}`, "!outside the years")
	expect(t, source(CSV, "t:unix_ms"), "253402300799999", "9999-12-31T23:59:59.999Z", "-62135596800000", "0001-01-01T00:00:00Z")
	expect(t, source(CSV, "t:unix_ns"), "253402300799999999999", "9999-12-31T23:59:59.999999999Z", "9223372036854775807", "2262-04-11T23:47:16.854775807Z")
	expect(t, source(CSV, "t:time").with(func(c *Config) { c.TimeField = 0 }), "9999-12-31", "!after the year 2261", "0001-01-01", "!an event time cannot be")
}

func TestFarTimesInBinaryFormats(t *testing.T) {
	schema, _ := AvroSchema("job", "node", []string{"t"}, []vec.Type{vec.Time})
	avroSource := withSchema(t, source(Avro, "t:time"), schema)
	protoSource := withSchema(t, source(Protobuf, "t:time"), `syntax = "proto3"; import "google/protobuf/timestamp.proto"; message M { google.protobuf.Timestamp t = 1; }`)
	for _, text := range []string{"0001-01-01T00:00:00Z", "1677-09-25T00:00:00Z", "2262-04-05T00:00:00Z", "9999-12-31T23:59:59.999999Z"} {
		at, _ := time.Parse(time.RFC3339, text)
		asAvro := binary.AppendVarint([]byte{2}, at.UnixMicro())
		expect(t, avroSource, string(asAvro), text)
		parts := protowire.AppendVarint(append(protowire.AppendVarint([]byte{0x08}, uint64(at.Unix())), 0x10), uint64(at.Nanosecond()))
		expect(t, protoSource, string(protowire.AppendBytes([]byte{0x0A}, parts)), text)

		s := mustCompile(t, source(CSV, "t:time"))
		columns := newColumns(s)
		if s.Decoder().Decode(batchOf(text), columns); string(AppendAvro(nil, columns, 0)) != string(asAvro) {
			t.Errorf("%s is written in Avro as %x", text, AppendAvro(nil, columns, 0))
		}
	}
}
