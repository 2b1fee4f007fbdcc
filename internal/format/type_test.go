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

func TestParseType(t *testing.T) {
	for _, name := range []string{"decimal", "decimal(19)", "decimal(-1)", "decimal(10,2)", "decimal(2", "list", "list()", "list(list(int))", "list(x)", "int(2)"} {
		if got, err := ParseType(name); err == nil {
			t.Errorf("%s is taken as %s", name, got)
		}
	}
}
