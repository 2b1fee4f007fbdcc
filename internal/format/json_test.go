package format

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weir/weir/internal/format/jsontext"
)

func TestJSONValues(t *testing.T) {
	expect(t, source(JSON, "n:int", "s:string", "_unused:int"),
		`{"n":1,"s":"ann"}`, "1|ann",
		`{"n":123456789012345,"s":"a long name, over two words"}`, "123456789012345|a long name, over two words",
		`{"n":9223372036854775807,"s":""}`, "9223372036854775807|",
		`{"n":"42","s":12.50}`, "42|12.50",
		`{"n":4.0,"s":{"a": [true]}}`, `4|{"a": [true]}`,
		`{"n":1e2,"s":"\ud83d\ude00 \"q\" \\ \/\n \ud83d"}`, "100|😀 \"q\" \\ /\n \uFFFD",
		` { "s" : "白菜" , "x" : {"n":"}"} , "\u006e" : -1 } `, "-1|白菜",
		`{"n":null,"unused":"x"}`, "∅|∅",
		`{"n":null,"s":"a","n":2}`, "2|a",
		`{"n":"bad","s":"a","n":2}`, "2|a",
		"\uFEFF{}\r\n", "∅|∅",
		`{"n":1.5,"s":"ann"}`, `!field n: "1.5" is not a whole number`,
		`{"n":9223372036854775808,"s":"ann"}`, "!does not fit",
		`{"n":true,"s":"ann"}`, "!is not a number",
		"{\"n\":1,\"s\":\"\xff\"}", "!encoding",
		`{"n":01,"s":"ann"}`, "!malformed JSON at byte 7",
		`{"n":1,"s":"ann"} trailing`, `!unexpected "trailing"`,
		`{"n":1,"s":"ann",}`, "!malformed",
		`{"n":1,"s":"ann`, "!breaks off",
		`[1,2,3]`, "!is not a JSON object",
		`null`, "!is not a JSON object",
	)
}

func TestJSONPaths(t *testing.T) {
	expect(t, source(JSON, "id:int:caller.id", "depth:float", "dotted:int", "second:string:tags.1").with(func(c *Config) {
		c.Fields[1].Path = []PathStep{{Key: "at"}, {Index: 2, IsIndex: true}}
		c.Fields[2].Path = []PathStep{{Key: "a.b"}}
	}),
		`{"caller":null,"at":[1,2,3.5],"a.b":4,"tags":["x","y"]}`, "∅|3.5|4|y",
		`{"caller":{"id":7},"at":[1,2],"a.b":4,"tags":[]}`, "7|∅|4|∅",
		`{"caller":{"id":7},"caller":{}}`, "∅|∅|∅|∅",
	)
	expect(t, source(JSON, "all:string:a", "b:int:a.b", "text:string:a.b"), `{"a":{"b":10}}`, `{"b":10}|10|10`, `{"a":1000}`, "1000|∅|∅")
	expect(t, source(JSON, "first:int:0"), `[12345678,2]`, "12345678")
}

func TestJSONNestingLimit(t *testing.T) {
	nested := func(depth int) string {
		return `{"n":1,"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	expect(t, source(JSON, "n:int"), nested(2), "1", nested(maxDepth), "1", nested(maxDepth+1), "!nested more than 256", nested(1e6), "!nested")
}

func TestRecordsAroundThePaddedSize(t *testing.T) {
	for size := maxPaddedBytes - 1; size <= maxPaddedBytes+1; size++ {
		text := strings.Repeat("x", size-len(`{"s":"","n":12345678}`))
		expect(t, source(JSON, "n:int"), `{"s":"`+text+`","n":12345678}`, "12345678", `{"s":"`+text+`","n":123456789`, "!breaks off")
		expect(t, source(CSV, "n:int:2"), strings.Repeat("x", size-len(",12345678"))+",12345678", "12345678")
	}
}

func TestShapesAreBoundedAndRelearned(t *testing.T) {
	s := mustCompile(t, source(JSON, "n:int"))
	d := s.Decoder()
	p := d.parser.(*jsonParser)
	for i := range 100 {
		outcomes(s, d, batchOf(fmt.Sprintf(`{"key%d":1,"n":2}`, i)))
	}
	if p.shapes.steps > 3*maxAlternatives {
		t.Errorf("%d steps were learned", p.shapes.steps)
	}
	const steady = `{"n":5,"other":1}`
	for range missesPerRetry {
		outcomes(s, d, batchOf(steady))
	}
	if !p.parseByShape(steady, 0) {
		t.Error("the new shape was not learned")
	}
}

var fuzzedFields = []string{"a:string", "n:int", "x:string:o.x", "y:string:o.l.1", "f:float:p.f", "t:unix_ms"}

// referenceText finds a path's text with encoding/json.
func referenceText(value json.RawMessage, path []string) (text string, found bool) {
	for _, key := range path {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if index := asIndex(key); json.Unmarshal(value, &array) == nil && index >= 0 && index < len(array) {
			value = array[index]
		} else if json.Unmarshal(value, &object) == nil && object[key] != nil {
			value = object[key]
		} else {
			return "", false
		}
	}
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, string(value) != "null"
}

// checkJSON holds a decoder that has seen other records to a new one, and both to encoding/json.
func checkJSON(t *testing.T, typed *Spec, seasoned *Decoder, text string) {
	in := batchOf(text)
	got, fresh := outcomes(typed, seasoned, in)[0], outcomes(typed, typed.Decoder(), batchOf(text))[0]
	if got != fresh {
		t.Fatalf("%q:\n by shape %s\n in full  %s", text, got, fresh)
	}
	text = jsontext.NullNonFinite(trimMessage(text))
	if in.IsSplit() || got == skipped || strings.Contains(got, "nested more than") {
		return
	}
	valid := json.Valid([]byte(text)) && strings.TrimSpace(text)[0] == '{'
	badField := strings.HasPrefix(got, "!field")
	if valid != (got[0] != '!' || badField || !strings.Contains(got, "JSON")) {
		t.Fatalf("%q: got %s, but valid is %v", text, got, valid)
	}
	if !valid || badField || !utf8.ValidString(text) {
		return
	}
	var want []string
	for i := range typed.fields {
		c := typed.newColumn(i, nil)
		c.vector = newColumns(typed)[i]
		c.vector.Reset(c.Type, 1)
		value, found := referenceText([]byte(text), c.path)
		if found && c.set(0, value) != nil {
			t.Fatalf("%q: got %s, but %s is %q", text, got, c.Name, value)
		}
		if want = append(want, "∅"); found {
			want[i] = string(AppendText(nil, c.vector, 0, typed.Zone))
		}
	}
	if got != strings.Join(want, "|") {
		t.Fatalf("%q:\n got %s\nwant %q", text, got, want)
	}
}

func FuzzJSON(f *testing.F) {
	const usual = `{"t":1767225600001,"a":"text","n":12,"o":{"x":"\u00e9\n","l":[1,"two"]},"a very long key indeed":[{}],"p":{"f":-1.5e3}}`
	f.Add(usual, usual)
	f.Add(`{"a":null,"o":1,"n":0}`, `{"a":"é","o":{"x":1},"n":00}`)
	f.Add(`{"n":1, "a":true}`, `{"n":null, "a":false,"n":12345678}`)
	s := mustCompile(f, source(JSON, fuzzedFields...))
	f.Fuzz(func(t *testing.T, first, second string) {
		d := s.Decoder()
		for _, text := range []string{usual, first, second, first} {
			checkJSON(t, s, d, text)
		}
	})
}

func randomJSON(r *rand.Rand, depth int) string {
	pick := func(texts ...string) string { return texts[r.IntN(len(texts))] }
	var members []string
	switch kind := r.IntN(10); {
	case depth == 0 || depth < 3 && kind < 2:
		for range r.IntN(4) {
			key := pick("a", "n", "o", "p", "t", "a key that is longer than two words")
			if depth > 0 {
				key = pick("x", "l", "f")
			}
			members = append(members, strconv.Quote(key)+":"+randomJSON(r, depth+1))
		}
		return "{" + strings.Join(members, ",") + "}"
	case depth < 3 && kind == 2:
		for range r.IntN(3) {
			members = append(members, randomJSON(r, depth+1))
		}
		return "[" + strings.Join(members, ",") + "]"
	case kind < 7:
		return strconv.FormatInt(r.Int64()>>r.IntN(64), 10)
	}
	return pick("null", "true", "-1", "2.0", " 1e3", `""`, `"7"`, `"1234567"`, `"12345678"`, `"\u0031"`, `"é"`)
}

func TestRandomJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	s := mustCompile(t, source(JSON, fuzzedFields...))
	for range 80 {
		d := s.Decoder()
		for range 20 {
			text := randomJSON(r, 0)
			checkJSON(t, s, d, text)
			const damage = "\"\\{}[],:0.e- \x00\x1f\xff"
			for range 4 {
				i, j := r.IntN(len(text)), r.IntN(len(damage))
				checkJSON(t, s, d, text[:i]+damage[j:j+r.IntN(2)]+text[i+r.IntN(2):])
			}
		}
	}
}

func TestPythonsNaNAndInfinityAreNull(t *testing.T) {
	expect(t, source(JSON, "f:float", "s:string", "l:list(float)"),
		`{"f": NaN, "s": NaN, "l": [1, Infinity], "unused": {"x": [NaN]}}`, "∅|∅|[1,null]",
		`{"f": -Infinity, "s": "NaN", "l": Infinity}`, "∅|NaN|∅",
		`{"f": -1, "s": -2, "l": [-3]}`, "-1|-2|[-3]",
		`{"f": "NaN"}`, "!is not a number", `{"f": Nan}`, "!malformed", `{"f": Inf}`, "!malformed", `{"f": -NaN}`, "!malformed", `{"f": NaNa}`, "!malformed")
	if got := jsontext.NullNonFinite(`{"NaN\\":NaN,"\"Infinity":[-Infinity,Infinity,-1]}`); got != `{"NaN\\":null,"\"Infinity":[null,null,-1]}` {
		t.Errorf("got %s", got)
	}
}
