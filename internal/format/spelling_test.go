package format

import (
	"testing"
	"time"
)

func TestNumbersAsPeopleSpellThem(t *testing.T) {
	expect(t, source(TSV, "n:decimal(2)"), "\u221220", "-20.00", "(20.5)", "-20.50", "20-", "-20.00", "１２．５", "12.50", "－３", "-3.00", "7\u00A0", "7.00",
		"(-20)", `!"(-20)" is not a number`, "-20-", "!not a number", "()", "!not a number", "(note)", `!"(note)" is not a number`, "(1,234)", "!thousands")
	expect(t, source(TSV, "n:float").with(func(c *Config) { c.DecimalMark, c.Thousands = ",", "." }),
		"(1.234,5)", "-1234.5", "1.234,5-", "-1234.5", "\u22121.234", "-1234", "(1.5)", "!not a number")
	expect(t, source(TSV, "s:string"), "(20)", "(20)", "１２", "１２")
}

func TestUnixTimesWithSeparators(t *testing.T) {
	const at = "2025-01-15T06:00:00Z"
	expect(t, source(TSV, "t:unix"), "1,736,920,800", at, "1.736.920.800", at, "1\u00A0736\u00A0920\u00A0800", at, "1'736'920'800", at, "１７３６９２０８００", at,
		"1736920800,25", "2025-01-15T06:00:00.25Z", "1,736", "!not a time", "17,36,920,800", "!not a time")
	expect(t, source(TSV, "t:unix_ms"), "1,736,920,800,000", at)
}

func TestACountInACoarserUnitIsRejected(t *testing.T) {
	for _, kind := range []Kind{TSV, JSON} {
		for layout, cases := range map[string][]string{
			"unix_ms": {"1736920801", "!give the field layout: unix", "1736920801.25", "!layout: unix", "60000", "1970-01-01T00:01:00Z", "-1736920801", "1969-12-11T21:31:19.199Z"},
			"unix_us": {"1736920801", "!give the field layout: unix", "1736920801000", "!layout: unix_ms", "1736920801000000", "2025-01-15T06:00:01Z"},
			"unix_ns": {"1736920801000", "!layout: unix_ms", "1736920801000000", "!layout: unix_us", "1736920801000000000", "2025-01-15T06:00:01Z"},
			"unix":    {"1736920801", "2025-01-15T06:00:01Z"},
		} {
			for i := 0; kind == JSON && i < len(cases); i += 2 {
				cases[i] = `{"t":` + cases[i] + "}"
			}
			expect(t, source(kind, "t:"+layout), cases...)
		}
	}
	expect(t, source(TSV, "born:unix_ms"), "1209600000", "1970-01-15T00:00:00Z")
	expect(t, source(TSV, "t:unix_ms").with(func(c *Config) { c.TimeField = 0 }), "1800000000", "!January 1970")
}

func TestSpreadsheetDays(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, source(TSV, "t:excel").with(func(c *Config) { c.Zone = berlin }), "45292", "2023-12-31T23:00:00Z", "45474,5", "2024-07-01T10:00:00Z",
		"45292.42708333", "2024-01-01T09:15:00Z", "45292.5000028935", "2024-01-01T11:00:00.25Z", "5", "!not a time", "1e300", "!not a time")
}

func TestSyslogTags(t *testing.T) {
	const start = "2026-03-01T10:00:00Z "
	expect(t, withPreset("syslog", "host:string", "app:string", "pid:int", "message:string"),
		start+"mac Google Chrome[35628]: a [1]: b", "mac|Google Chrome|35628|a [1]: b",
		start+"mac Code Helper (Renderer)[7]: up", "mac|Code Helper (Renderer)|7|up",
		start+"mac com.apple.xpc.launchd[1] (com.apple.x[5]): exited", "mac|com.apple.xpc.launchd|1|(com.apple.x[5]): exited",
		start+"mac Microsoft Word[9] <Notice>: saved", "mac|Microsoft Word|9|<Notice>: saved",
		start+"web app[12] no colon", "web|app|12|no colon", start+"web app[12]:no space", "web|app|12|no space", start+"app[12] no host", "∅|app|12|no host",
		start+"web kernel: task x[3]: hung", "web|kernel|∅|task x[3]: hung",
		start+"web bad item a[3] found", "web|∅|∅|bad item a[3] found", start+"web see note [3]: x", "web|∅|∅|see note [3]: x")
}

func TestSpacesAfterALineDoNotFailItsPattern(t *testing.T) {
	expect(t, withPreset(`^(?P<n>\d+)$`, "n:int"), "12 \t", "12", "12 x ", "!does not match")
}
