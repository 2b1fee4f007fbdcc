package format

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format/registry"
)

// expectKeyed is expect for records that withKey has made.
func expectKeyed(t *testing.T, client *registry.Client, c Config, pairs ...string) {
	t.Helper()
	s := mustCompile(t, c)
	for pair := range slices.Chunk(pairs, 2) {
		for _, got := range outcomes(s, s.Decoder().With(client), keyed(pair[0], pair[0])) {
			if !matches(got, pair[1]) {
				t.Errorf("%q:\n got %s\nwant %s", pair[0], got, pair[1])
			}
		}
	}
}

func keysIn(kind Kind, fields ...string) Config {
	return source(JSON, fields...).with(func(c *Config) { c.Keys.Kind = kind })
}

func TestKeyFormats(t *testing.T) {
	expectKeyed(t, nil, keysIn(JSON, "id:int:$key.id", "x:float:$key.at.0", "n:int"),
		withKey(`{"id":7,"at":[1.5]}`, `{"n":1}`), "7|1.5|1", `{"n":1}`, "∅|∅|1", withKey("null", `{}`), "∅|∅|∅",
		withKey(wrapped(structOf("", "id:int32"), `{"id":8}`), `{}`), "8|∅|∅",
		withKey("7", `{}`), "!the key, as json: \"7\" is not a JSON object; set the source's key_format", withKey(`{"id":"x"}`, `{}`), "!field id")
	expectKeyed(t, nil, keysIn(JSON, "k:string:$key"), withKey(`"a\n"`, `{}`), "a\n", withKey(`{"a":1}`, `{}`), `{"a":1}`, withKey("a", `{}`), "!malformed")

	c := loadConfluent(t)
	expectKeyed(t, c.client, keysIn(Avro, "name:string:$key.buyer.name"), withKey(c.records["avro full"], `{}`), "Zoë", withKey("x", `{}`), "!magic byte")
	expectKeyed(t, c.client, keysIn(Protobuf, "id:int:$key.id", "all:json:$key"), withKey(c.records["protobuf ping"], `{}`), `5|{"id":5}`)
	own := keysIn(Avro, "id:int:$key")
	own.Keys.Schema = withSchema(t, own, `"long"`).Schema
	expectKeyed(t, nil, own, withKey("\x0e", `{}`), "7")
	if mustCompile(t, own).NeedsRegistry() || !mustCompile(t, keysIn(Avro, "id:int:$key")).NeedsRegistry() {
		t.Error("only keys without a schema file need a registry")
	}
}

func TestBinaryLayout(t *testing.T) {
	binary := func(field string) Config {
		return source(JSON, field).with(func(c *Config) { c.Fields[0].Layout = "binary" })
	}
	key := func(key string) string { return withKey(key, `{}`) }
	expectKeyed(t, nil, binary("k:int:$key"), key("\xFF"), "-1", key("\x01\x00"), "256", key("\xFF\xFF\xFF\xFE"), "-2",
		key("\x80\x00\x00\x00\x00\x00\x00\x00"), "-9223372036854775808", key("123"), "!has 3 bytes", `{}`, "∅")
	expectKeyed(t, nil, binary("k:float:$key"), key("\x3D\xCC\xCC\xCD"), "0.1", key("\xC0\x04\x00\x00\x00\x00\x00\x00"), "-2.5", key("\x7F\xC0\x00\x00"), "∅", key("ab"), "!has 2 bytes")
	expectKeyed(t, nil, binary("k:bool:$key"), key("\x01"), "true", key("1"), "!0 or 1")
	expectKeyed(t, nil, binary("k:time:$key"), key("\x00\x00\x01\x8B\xCF\xE5\x68\x00"), "2023-11-14T22:13:20Z")
	expectKeyed(t, nil, binary("n:int:$value"), "\x00\x00\x00\x00\x00\x00\x00\x0A", "10", "\x00\x00\x00\x00", "0", tombstone, skipped)
}

func TestWholeValue(t *testing.T) {
	expect(t, source(JSON, "v:string:$value", "j:json:$value", "n:int"), `{ "n": 1 }`, `{ "n": 1 }|{"n":1}|1`, "5", "!not a JSON object")
	expect(t, source(JSON, "v:json:$value"), "[1, 2]", "[1,2]", `"a"`, `"a"`, "{", "!not valid JSON", " ", skipped)
	expect(t, source(JSON, "v:int:$value"), "42\n", "42")
	expect(t, source(CSV, "a:int", "v:string:$value"), "1,b", "1|1,b")
	c := loadConfluent(t)
	c.expect(t, source(Protobuf, "v:json:$value", "id:int"), c.records["protobuf ping"], `{"id":5}|5`)
	expect(t, withSchema(t, source(Avro, "v:string:$value"), `{"type":"record","name":"r","fields":[{"name":"a","type":"int"}]}`), "\x02", `{"a":1}`)
}

// allRows decodes a batch to its end.
func allRows(s *Spec, d *Decoder, in *record.Batch) (all []string) {
	for more := true; more; more = in.NextRows() {
		all = append(all, outcomes(s, d, in)...)
	}
	return all
}

func eachIn(path string, c Config) Config {
	c.Each = strings.Split(path, ".")
	return c
}

func TestEach(t *testing.T) {
	c := loadConfluent(t)
	items := eachIn("order.items", source(JSON, "n:int", "id:int:$parent.order.id", "tag:string:$parent.tags.1"))
	const order = `{"tags":["a","b"],"order":{"items":[ {"n":1} , {"n":"x"},{"n":3}],"id":7}}`
	decimals := structOf("", `{"type":"array","field":"v","items":{"type":"bytes","name":"`+connectDecimal+`","parameters":{"scale":"1"}}}`)
	for _, test := range []struct {
		config   Config
		in, want []string
	}{
		{items, []string{order, `{"order":{"items":[]}}`, `{}`, `{"order":{"items":{}}}`, `{"order":`, "", "5"},
			[]string{"1|7|b", "!field n", "3|7|b", skipped, skipped, "!not an array", "!malformed", skipped, "!not a JSON object"}},
		{items, []string{`{"order":{"items":[{"n":1},null]}}` + "\n{}\n" + `{"order":{"items":[{"n":2}],"id":8}}`, `[{"order":{"items":[{"n":4}]}}]`},
			[]string{"1|∅|∅", "∅|∅|∅", skipped, "2|8|∅", "4|∅|∅"}},
		{items, []string{`{"$each":{"n":5},"$parent":{"order":{"id":9}}}`}, []string{"5|9|∅"}},
		{eachIn("v", source(JSON, "x:float:$value", "all:json:$parent.v")), []string{`{"v":[1,2]}`, wrapped(decimals, `{"v":["AQ=="]}`)}, []string{"1|[1,2]", "2|[1,2]", "0.1|[0.1]"}},
		{eachIn("tags", source(Avro, "tag:string:$value", "at:time:$parent.placed_at")), []string{c.records["avro full"], c.records["avro bare"], "x"},
			[]string{"a|" + placedAt, "b|" + placedAt, skipped, "!magic byte"}},
		{eachIn("lines", source(Protobuf, "id:int", "order:int:$parent.id")), []string{c.records["protobuf full"]}, []string{"-3|7"}},
	} {
		s := mustCompile(t, test.config)
		if got := allRows(s, s.Decoder().With(c.client), batchOf(test.in...)); !slices.EqualFunc(got, test.want, matches) {
			t.Errorf("%q:\n got %q\nwant %q", test.in, got, test.want)
		}
	}
}

// A worker may decode other batches before one that it has split is done.
func TestSplitBatchesDoNotShareACutter(t *testing.T) {
	const rows = 5000
	message := func(first int) string {
		var elements []string
		for i := range rows {
			elements = append(elements, fmt.Sprintf(`{"n":%d}`, first+i))
		}
		return "[" + strings.Join(elements, ",") + "]"
	}
	for _, config := range []Config{source(JSON, "n:int"), eachIn("v", source(JSON, "n:int"))} {
		s, wrap := mustCompile(t, config), "%s"
		if config.Each != nil {
			wrap = `{"v":%s}`
		}
		d, paused := s.Decoder(), batchOf(fmt.Sprintf(wrap, message(0)))
		got := outcomes(s, d, paused)
		allRows(s, d, batchOf(fmt.Sprintf(wrap, message(rows))))
		paused.NextRows()
		if got = append(got, allRows(s, d, paused)...); len(got) != rows || got[rows-1] != fmt.Sprint(rows-1) {
			t.Errorf("got %d rows, up to %s", len(got), got[len(got)-1])
		}
	}
}

func TestDebeziumEnvelopeAndKeyFields(t *testing.T) {
	expectChanges(t, nil, changing(Debezium, JSON, "id:int:$key.id", "lsn:int:$parent.source.lsn", "row:json:$value"),
		withKey(`{"id":3}`, event("c", "null", `{"a":1}`)), `put 3|7|{"a":1}`,
		withKey(`{"id":3}`, event("d", "null", "null")), "delete 3|∅|∅", withKey(`{"id":3}`, tombstone), "delete 3|∅|∅")
}
