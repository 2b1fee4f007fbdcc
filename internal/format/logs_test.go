package format

import (
	"testing"
	"time"
)

func TestLogfmt(t *testing.T) {
	expect(t, source(Logfmt, "msg:string", "n:int:http.status", "ok:bool"),
		`level=info msg="a \"b\"\n\u00e9\ud83d\ude00\x41 C:\dir\\" http.status=200 ok`, "a \"b\"\né😀A C:\\dir\\|200|true",
		"\tmsg=a=b\"c  http.status=\"7\" msg2=x ", `a=b"c|7|∅`, `msg= http.status="" ok=false`, "∅|∅|false", `msg="" a=1`, "|∅|∅",
		"msg=first msg=last", "last|∅|∅", `msg="\n\ud83d"`, "\n\uFFFD|∅|∅", "  ", skipped,
		"panic: out of memory", "!no key=value pair", `msg="open`, "!never closed", `msg="a"b`, "!not key=value", `{"msg":"a=b"}`, "!not key=value",
		"=1", "!not key=value", "http.status=ok", "!field n")
}

func withPreset(pattern string, fields ...string) Config {
	return source(Regex, fields...).with(func(c *Config) { c.Pattern = pattern })
}

func TestAccessLog(t *testing.T) {
	const start = `::1 - Al B [01/Mar/2026:10:00:00 +0100] `
	expect(t, withPreset("nginx", "client:string", "user:string", "ts:time", "status:int", "bytes:int", "referer:string", "agent:string", "rest:string"),
		start+`"GET / HTTP/1.1" 200 5 "-" "a \"b\"" "10.0.0.1" 0.3`, `::1|Al B|2026-03-01T09:00:00Z|200|5|∅|a \"b\"|"10.0.0.1" 0.3`,
		start+`"GET / HTTP/1.0" 304 -`, "::1|Al B|2026-03-01T09:00:00Z|304|∅|∅|∅|∅",
		start+`"GET / HTTP/1.1" 200 5 "-" "cut`, "!combined log format", start+`"GET /" ok 5`, "!combined log format",
		`example.com:80 10.0.0.1 - - [01/Mar/2026:10:00:00 +0100] "GET / HTTP/1.1" 200 5`, "!combined log format")
	expect(t, withPreset("apache", "method:string", "path:string", "query:string", "protocol:string"),
		start+`"GET /a b?x=1?y HTTP/2.0" 200 5`, "GET|/a b|x=1?y|HTTP/2.0", start+`"GET /" 200 5`, "GET|/|∅|∅",
		start+`"\x16\x03 x" 400 0`, "∅|∅|∅|∅", start+`"-" 408 0`, "∅|∅|∅|∅")
}

func TestSyslog(t *testing.T) {
	c := withPreset("syslog", "ts:time", "host:string", "app:string", "pid:int", "facility:string", "severity:string", "data:string", "message:string")
	expect(t, c,
		`<165>1 2026-03-01T10:00:00.5Z db pg 12 ID7 [a x="]\""][b] `+"\uFEFFup", `2026-03-01T10:00:00.5Z|db|pg|12|local4|notice|[a x="]\""][b]|up`,
		"<0>1 - - - - - -", "∅|∅|∅|∅|kern|emerg|∅|∅", "<0>1 - - - - - [a", "!not syslog", "<192>1 - - - - - -", "!not syslog",
		"2026-03-01T10:00:00+01:00 web sshd[7]: a: b", "2026-03-01T09:00:00Z|web|sshd|7|∅|∅|∅|a: b", "hello there", "!not syslog", "Feb 30 10:00:00 a b: c", "!not syslog")

	s, in := mustCompile(t, c), batchOf("<34>Jan  2 00:10:00 web su: no", "Dec 31 23:59:59 cron[1]: ran", "Feb 29 01:00:00 web last message repeated")
	for i := range in.Timestamps {
		in.Timestamps[i] = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC).UnixMilli()
	}
	want := []string{"2026-01-02T00:10:00Z|web|su|∅|auth|crit|∅|no", "2025-12-31T23:59:59Z|∅|cron|1|∅|∅|∅|ran", "2024-02-29T01:00:00Z|web|∅|∅|∅|∅|∅|last message repeated"}
	for i, got := range outcomes(s, s.Decoder(), in) {
		if got != want[i] {
			t.Errorf("got %s, want %s", got, want[i])
		}
	}
}

func TestWhatIsAmbiguousNamesItsSetting(t *testing.T) {
	numbers := func(mark, thousands string) Config {
		return source(TSV, "n:decimal(3)").with(func(c *Config) { c.DecimalMark, c.Thousands = mark, thousands })
	}
	expect(t, numbers("", ""), "1,234", `!decimal_mark: "," to read it as 1.234, or thousands: "," to read it as 1234`,
		"1.234,5", `!decimal_mark: "," and thousands: "." to read it as 1234.5`)
	expect(t, numbers(",", ""), "-1,5", "-1.500", "7", "7.000", "1,5e2", "150.000", "1.5", `!with decimal_mark: "," and no thousands`, "1,2,3", "!not a number")
	expect(t, numbers(",", "."), "1.234.567,8", "1234567.800", "1234,5", "1234.500", "1.5", "!not a number", "0.123", "!not a number", "1234.567", "!not a number")
	expect(t, numbers(",", " "), "1\u202F234 567,8", "1234567.800")
	expect(t, source(JSON, "n:float"), `{"n":"1,5"}`, "!declare the field as a string")

	expect(t, source(TSV, "t:time"), "1/2/2026 9:05", `!layout: "%d/%m/%Y %H:%M" if the day comes first, or "%m/%d/%Y %H:%M" if the month does`,
		"13.02.2026", `!give the field layout: "%d.%m.%Y"`, "2/13/26 1:05 PM", `!layout: "%m/%d/%y %I:%M %p"`)
	expect(t, source(TSV, "t:%d/%m/%Y"), "2/13/2026", `!give the field layout: "%m/%d/%Y"`)
}
