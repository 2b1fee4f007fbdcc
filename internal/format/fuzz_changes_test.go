package format

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// What a change event means does not depend on the schemas and shapes that the records before it have left behind.
func FuzzDebezium(f *testing.F) {
	schema := structOf("", structOf("after", "id:int64", "v:bytes:"+connectDecimal, "at:int64:io.debezium.time.MicroTimestamp"))
	put := event("u", "null", `{"id":1,"v":"AS2H","at":5,"tags":["`+placeholder+`"]}`)
	f.Add(wrapped(schema, put), wrapped(schema, event("d", `{"id":2}`, "null")), `{"id":3}`)
	f.Add(put, wrapped(schema, put), wrapped(`{"type":"int64"}`, "7"))
	f.Add(wrapped(`"v1"`, put), wrapped("null", put), "")
	s := mustCompile(f, changing(Debezium, JSON, "id:int", "v:string", "at:time", "tags:list(string)"))
	f.Fuzz(func(t *testing.T, before, text, key string) {
		decode := func(d *Decoder, text string) string {
			in := keyed(withKey("", "null"))
			in.Keys[0], in.Values[0] = []byte(key), []byte(text)
			got := fmt.Sprint(outcomes(s, d, in), d.decoded.Unchanged)
			for _, row := range d.decoded.Rows {
				got += fmt.Sprint(d.decoded.Ops[row])
			}
			return got
		}
		used := s.Decoder()
		decode(used, before)
		if got, want := decode(used, text), decode(s.Decoder(), text); got != want {
			t.Fatalf("after the other record it is\n%s\nand alone\n%s", got, want)
		}
	})
}

// The elements are those that encoding/json finds.
func FuzzEach(f *testing.F) {
	f.Add(`{"a":{"v":[1, {"x":[]} ,"s",null],"id":"é"}}`)
	f.Add(`{"a":{"v":[1]},"a":{"v":[2,3]}}` + "\n" + `[{"a":{"v":7}}]`)
	s := mustCompile(f, eachIn("a.v", source(JSON, "element:json:$value", "id:string:$parent.a.id")))
	f.Fuzz(func(t *testing.T, text string) {
		got := allRows(s, s.Decoder(), batchOf(text))
		var record, a map[string]json.RawMessage
		var elements []json.RawMessage
		if json.Unmarshal([]byte(text), &record) != nil || json.Unmarshal(record["a"], &a) != nil || json.Unmarshal(a["v"], &elements) != nil ||
			len(elements) == 0 || !utf8.ValidString(text) || len(text) > maxDepth || strings.HasPrefix(text, rowStart) {
			return
		}
		if len(got) != len(elements) || slices.ContainsFunc(got, func(row string) bool { return row == skipped || row[0] == '!' }) {
			t.Fatalf("got %q for %d elements", got, len(elements))
		}
	})
}
