package format

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
)

func TestTimes(t *testing.T) {
	expect(t, source(JSON, "t:time").with(func(c *Config) { c.Zone = time.FixedZone("", 8*3600) }),
		`{"t":"2026-01-02 00:00:00"}`, "2026-01-01T16:00:00Z",
		`{"t":"2026-01-02T00:00:00.25Z"}`, "2026-01-02T00:00:00.25Z",
		`{"t":1767225600}`, "!set the field's layout to unix",
		`{"t":"yesterday"}`, `!field t: "yesterday" is not an ISO 8601 time`,
		`{"t":""}`, "!is not an ISO 8601 time",
		`{"t":"0000-01-01T00:00:00Z"}`, "!outside the years",
	)
	expect(t, source(CSV, "s:unix", "ms:unix_ms", "us:unix_us", "ns:unix_ns"),
		"1767225600,1767225600001,1767225600000002,1767225600000000003",
		"2026-01-01T00:00:00Z|2026-01-01T00:00:00.001Z|2026-01-01T00:00:00.000002Z|2026-01-01T00:00:00.000000003Z",
		"1767225600.1234567891,-1.5,1e6,", "2026-01-01T00:00:00.123456789Z|1969-12-31T23:59:59.9985Z|1970-01-01T00:00:01Z|∅",
		"1767225600001,,,", "!is its layout really unix?",
		"noon,,,", `!is not a time in the layout "unix"`,
	)
	expect(t, source(CSV, "t:%d/%m/%Y"), "31/01/2026", "2026-01-31T00:00:00Z", "01/31/2026", `!the layout "%d/%m/%Y"`)
}

func TestEventTime(t *testing.T) {
	for _, field := range []string{"ts:unix_ms", "_ts:unix_ms"} {
		s := mustCompile(t, source(JSON, field, "seen:time").with(func(c *Config) { c.TimeField = 0 }))
		in := batchOf(`{"ts":5000}`, `{"ts":null}`, `{"ts":99999999999999}`, `{"ts":1,"seen":"99999-01-01"}`, " ", "", `{"ts":7}`,
			strings.Repeat(" ", MaxRecordBytes+1))
		in.Values[5] = nil
		got := s.Decoder().Decode(in, newColumns(s))
		if !slices.Equal(got.Rows, vec.Selection{0, 6}) || got.Times[0] != 5e9 || got.Times[6] != 7e6 || got.Skipped != 2 || len(got.Failures) != 4 {
			t.Fatalf("got %+v", got)
		}
		for i, want := range []error{nil, ErrFuture, nil, ErrTooLarge} {
			for _, cause := range []error{ErrFuture, ErrTooLarge} {
				if err := got.Failures[i].Err; errors.Is(err, cause) != errors.Is(want, cause) {
					t.Errorf("failure %d is %v, want the cause %v", i, err, want)
				}
			}
		}
	}
}

func TestRecordTimestampIsTheDefaultEventTime(t *testing.T) {
	s := mustCompile(t, source(Text))
	in := batchOf("a", "b", "c")
	in.Timestamps = []int64{1500, -1, 1 << 60}
	got := s.Decoder().Decode(in, newColumns(s))
	if len(got.Failures) != 2 || got.Times[0] != 15e8 || !errors.Is(got.Failures[0].Err, errNoTimestamp) || !errors.Is(got.Failures[1].Err, ErrFuture) {
		t.Errorf("got %+v", got)
	}
}

func headersOf(namesAndValues ...string) record.Headers {
	h := binary.AppendVarint(nil, int64(len(namesAndValues)/2))
	for _, text := range namesAndValues {
		h = append(binary.AppendVarint(h, int64(len(text))), text...)
	}
	return h
}

func TestMetadata(t *testing.T) {
	s := mustCompile(t, source(CSV, "k:string:$key", "v:int", "at:time:$timestamp", "ms:int:$timestamp",
		"p:int:$partition", "o:string:$offset", "try:int:$header.try"))
	in := batchOf("1", "2", "3", "4")
	in.Partition = 7
	in.Keys = [][]byte{[]byte("ann"), nil, {0xFF}, {}}
	in.Headers = []record.Headers{headersOf("try", "1", "x", "y", "try", "2"), nil, nil, headersOf("try", "x")}
	want := []string{"ann|1|1970-01-01T00:00:01Z|1000|7|0|2", "∅|2|1970-01-01T00:00:01Z|1000|7|1|∅", "!field k", `!field try: "x"`}
	if got := outcomes(s, s.Decoder(), in); !slices.EqualFunc(got, want, matches) {
		t.Errorf("got %q", got)
	}
	if got := outcomes(s, s.Decoder(), batchOf("1")); got[0] != "∅|1|1970-01-01T00:00:01Z|1000|0|0|∅" {
		t.Errorf("without keys and headers, got %q", got)
	}
}

func TestNulls(t *testing.T) {
	nulls := func(c *Config) { c.Nulls = []string{"NA", "9999"} }
	expect(t, source(CSV, "s:string", "n:int", "f:float").with(nulls),
		"NA,9999, NA ", "∅|∅|∅",
		"NAN,99999,1", "NAN|99999|1",
	)
	expect(t, source(JSON, "s:string", "n:int").with(nulls),
		`{"s":"NA","n":9999}`, "∅|∅",
		`{"s":"na","n":"NA"}`, "na|∅",
	)
}

func TestEncodings(t *testing.T) {
	expect(t, source(CSV, "s:string", "_t:string"),
		"caf\xe9,x", "!set the source's encoding",
		"café,\xe9", "café",
	)
	// The second byte of this GBK character is the separator.
	expect(t, source(CSV, "s:string", "n:int").with(func(c *Config) { c.Encoding, c.Separator = "GBK", "|" }),
		"\xb0\xd7\xb2\xcb\x81||1", "白菜亅|1",
		"\xff|1", "!is not valid GBK",
	)
	expect(t, source(JSON, "s:string").with(func(c *Config) { c.Encoding = "latin1" }), "{\"s\":\"caf\xe9\"}", "café")
}

func TestTextAndRegex(t *testing.T) {
	expect(t, source(Text), " a, \"b\" \r\n", ` a, "b" `, " \t", skipped, ",", ",")
	expect(t, source(Regex, "level:string", "code:int:n", "all:string:0").with(func(c *Config) {
		c.Pattern = `^(?P<level>[A-Z]+)(?: (?P<n>\S+))?$`
	}),
		"WARN 7", "WARN|7|WARN 7",
		"WARN", "WARN|∅|WARN",
		"WARN x", `!field code: "x" is not a number`,
		"warn", `!"warn" does not match the pattern`,
	)
}

func TestLongValuesAreShortenedInErrors(t *testing.T) {
	expect(t, source(CSV, "n:int"), "x"+strings.Repeat("é", 5000), `!field n: "x`+strings.Repeat("é", 29)+`…" is not a number`)
}

func TestProblems(t *testing.T) {
	pattern := func(pattern string) func(*Config) { return func(c *Config) { c.Pattern = pattern } }
	for _, test := range []struct {
		config Config
		want   Problem
	}{
		{source("jsno"), Problem{"format", -1, `did you mean "json"`}},
		{source(JSON).with(func(c *Config) { c.Encoding = "klingon" }), Problem{"encoding", -1, "unknown encoding"}},
		{source(JSON).with(func(c *Config) { c.Separator = ";" }), Problem{"separator", -1, "is for format: csv"}},
		{source(CSV).with(func(c *Config) { c.Separator = `"` }), Problem{"separator", -1, "cannot contain"}},
		{source(CSV).with(pattern("x")), Problem{"pattern", -1, "is for format: regex"}},
		{source(Regex), Problem{"pattern", -1, "needs a pattern"}},
		{source(Regex).with(pattern("(x")), Problem{"pattern", -1, "missing closing )"}},
		{source(Regex, "levle:string").with(pattern("(?P<level>.)")), Problem{"from", 0, `did you mean "level"`}},
		{source(Regex, "a:string").with(pattern("(?P<a>x)|(?P<a>y)")), Problem{"from", 0, "several groups"}},
		{source(Text, "message:string"), Problem{"from", 0, "has one field, line"}},
		{source(JSON, "a:int", "b:unix_m"), Problem{"layout", 1, "did you mean"}},
		{source(JSON, "a:yyyy-MM-dd"), Problem{"layout", 0, "a pattern such as"}},
		{source(JSON, "a:int").with(func(c *Config) { c.Fields[0].Layout = "unix" }), Problem{"layout", 0, "has type int"}},
		{source(JSON, "a:int").with(func(c *Config) { c.TimeField = 0 }), Problem{"time", -1, "type time"}},
		{source(JSON, "a:int:x..y"), Problem{"from", 0, "empty step"}},
		{source(JSON, "a:int:x[0].y"), Problem{"from", 0, "as a list"}},
		{source(JSON, "a:int:$ofset"), Problem{"from", 0, `did you mean "$offset"`}},
		{source(JSON, "a:time:$offset"), Problem{"from", 0, "cannot be read as a time"}},
		{source(CSV, "a:int:0"), Problem{"from", 0, "numbered from 1"}},
	} {
		s, got := Compile(test.config)
		if s != nil || len(got) != 1 || got[0].Key != test.want.Key || got[0].Field != test.want.Field || !strings.Contains(got[0].Message, test.want.Message) {
			t.Errorf("got %v, want %v", got, test.want)
		}
	}
}
