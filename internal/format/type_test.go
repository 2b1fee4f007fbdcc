package format

import "testing"

func TestDecimals(t *testing.T) {
	expect(t, source(JSON, "d:decimal(2)"),
		`{"d":12}`, "12.00", `{"d":-0.5}`, "-0.50", `{"d":"12.500"}`, "12.50", `{"d":1e-2}`, "0.01", `{"d":null}`, "∅",
		`{"d":92233720368547758.07}`, "92233720368547758.07", `{"d":92233720368547758.08}`, "!too large for a decimal(2)",
		`{"d":12.505}`, `!field d: "12.505" has more fraction digits than a decimal(2)`)
	expect(t, source(CSV, "a:decimal(18)", "b:decimal(0)"),
		"9,7", "9.000000000000000000|7", "10,7", "!too large", ",7.0", "∅|7", "1,7.5", "!more fraction digits")
}

func TestLists(t *testing.T) {
	expect(t, source(JSON, "s:list(string)", "n:list(decimal(1))"),
		`{"s":["a\"", null, 1, {"x":[2]}],"n":[ 1, "2.5" ]}`, `["a\"",null,"1","{\"x\":[2]}"]|[1.0,2.5]`,
		`{"s":[],"n":null}`, "[]|∅", `{"s":"[\"a\"]"}`, `["a"]|∅`,
		`{"s":"a"}`, "!is not a JSON array", `{"s":7}`, "!is not a JSON array", `{"n":[1,"x"]}`, `!field n: "x" is not a number`)
	times := source(CSV, "t:list(time)", "n:int").with(func(c *Config) { c.Fields[0].Layout = "unix" })
	expect(t, times,
		`"[1,null]",2`, `["1970-01-01T00:00:01Z",null]|2`, ",2", "∅|2",
		"1,2", "!not a JSON array", "[1,2", "!not a JSON array", "[1]x,2", "!not a JSON array", `"[1,]",2`, "!not a JSON array")
}

func TestDates(t *testing.T) {
	expect(t, source(JSON, "d:date"),
		`{"d":"2025-03-10"}`, "2025-03-10", `{"d":20157}`, "2025-03-10", `{"d":-1}`, "1969-12-31", `{"d":"0001-01-01"}`, "0001-01-01",
		`{"d":"9999-12-31"}`, "9999-12-31", `{"d":"2025-03-10T23:00:00-10:00"}`, "2025-03-10", `{"d":null}`, "∅",
		`{"d":"2025-02-30"}`, "!is not a date", `{"d":20250310}`, "!as a count of days since 1970", `{"d":1.5}`, "!is not a date")
	expect(t, source(CSV, "d:date").with(func(c *Config) { c.Fields[0].Layout = "%d.%m.%Y" }),
		"10.03.2025", "2025-03-10", "2025-03-10", "!is not a date in the layout")
}

func TestJSONFields(t *testing.T) {
	expect(t, source(JSON, "j:json", "l:list(json)"),
		`{"j": {"a": [1.50, "\u00e9 \"", NaN]}, "l": [1, "x", {}, null]}`, `{"a":[1.5,"é \"",null]}|[1,"x",{},null]`,
		`{"j":"7"}`, `"7"|∅`, `{"j":"8"}`, `"8"|∅`, `{"j":7}`, "7|∅", `{"j":null}`, "∅|∅")
	expect(t, source(CSV, "j:json", "n:int"), `"{""a"": 1}",1`, `{"a":1}|1`, ",1", "∅|1", "{a},1", "!is not valid JSON")
}

func TestParseType(t *testing.T) {
	for _, name := range []string{"decimal", "decimal(19)", "decimal(-1)", "decimal(10,2)", "decimal(2", "list", "list()", "list(list(int))", "list(x)", "int(2)"} {
		if got, err := ParseType(name); err == nil {
			t.Errorf("%s is taken as %s", name, got)
		}
	}
}
