package format

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/format/registry"
)

// confluent is what Python's confluent-kafka registered and wrote; see testdata/regenerate.py.
type confluent struct {
	server  *srfake.Registry
	client  *registry.Client
	records map[string]string
}

func loadConfluent(t testing.TB) *confluent {
	var fixture struct {
		Schemas []sr.SubjectSchema
		Records map[string]string
	}
	if err := json.Unmarshal([]byte(readFixture(t, "registry.json")), &fixture); err != nil {
		t.Fatal(err)
	}
	c := &confluent{srfake.New(), new(registry.Client), map[string]string{}}
	t.Cleanup(c.server.Close)
	slices.SortFunc(fixture.Schemas, func(a, b sr.SubjectSchema) int { return a.ID - b.ID })
	for _, s := range fixture.Schemas {
		c.server.SeedSchema(s.Subject, s.Version, s.ID, s.Schema)
	}
	for name, text := range fixture.Records {
		data, _ := hex.DecodeString(text)
		c.records[name] = string(data)
	}
	if err := c.client.Use(t.Context(), registry.Options{URLs: []string{c.server.URL()}, Logger: slog.New(slog.DiscardHandler), ReplicaLag: time.Nanosecond}); err != nil {
		t.Fatal(err)
	}
	return c
}

func readFixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func withSchema(t testing.TB, c Config, text string) Config {
	c.Schema = filepath.Join(t.TempDir(), "schema")
	if err := os.WriteFile(c.Schema, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return c
}

const placedAt = "2026-03-01T10:00:00.25Z"

func TestAvroFromConfluent(t *testing.T) {
	c := loadConfluent(t)
	full, bare, evolved := c.records["avro full"], c.records["avro bare"], c.records["avro evolved"]
	c.expect(t, source(Avro, "id:int", "placed_at:time", "price:decimal(2)", "name:string:buyer.name", "added:float"),
		full, "7|"+placedAt+"|-12.50|Zoë|∅",
		evolved, "1099511627776|"+placedAt+"|∅|Zoë|1.5",
		bare, "-1|"+placedAt+"|0.05|∅|∅",
		c.records["avro dear"], `!"100000000000000000000.00" is too large`,
		full[:len(full)-1], "!cut short", full+"x", "!1 bytes are left over",
		"\x01"+full[1:], "!magic byte", "\x00\x00", "!magic byte", `{"id":7}`, "!magic byte",
		"\x00\x00\x00\x01\x00"+full[5:], "!no schema with the ID 256", "\x00\xFF\xFF\xFF\xFF", "!no schema with the ID",
		c.records["protobuf ping"], "!is for protobuf", "", skipped)
	c.expect(t, source(Avro, "state:string", "tags:list(string)", "t:string:tags.1", "y:int:counts.y", "counts:string", "payment:int", "weight:float"),
		full, `PAID|["a","b"]|b|2|{"x":1,"y":2}|99|0.1`, bare, "NEW|[]|∅|∅|{}|∅|0.1")
	c.expect(t, source(Avro, "day:time", "wall:time", "us:int:placed_at", "token:string", "gift:bool", "key:string"),
		full, "2026-03-01T00:00:00Z|"+placedAt+"|1772359200250000|/wA=|true|00000000-0000-0000-0000-000000000001")
	c.expect(t, source(Avro, "buyer:string", "age:float:buyer.age", "f:string:buyer.friend.name", "g:string:buyer.friend.friend.name"),
		full, `{"name":"Zoë","age":30,"friend":{"name":"Al","age":null,"friend":null}}|30|Al|∅`, bare, "∅|∅|∅|∅")
	c.expect(t, source(Avro, "id:time"), full, "!set the field's layout to unix")
	c.expect(t, source(Avro, "id:int", "state:string").with(func(c *Config) { c.Nulls = []string{"-1", "NEW"} }), bare, "∅|∅", full, "7|PAID")
}

func TestProtobufFromConfluent(t *testing.T) {
	c := loadConfluent(t)
	full, bare := c.records["protobuf full"], c.records["protobuf bare"]
	localFile := func(config Config) Config {
		config.Schema, config.Message, config.Framing = "testdata/protos/shop/order.proto", "Order", "registry"
		return config
	}
	for _, variant := range []func(Config) Config{localFile, func(c Config) Config { return c }} {
		c.expect(t, variant(source(Protobuf, "id:int", "placedAt:time", "price:decimal(2)", "name:string:buyer.name", "age:int:buyer.age", "state:string", "n:int:state")),
			full, "7|"+placedAt+"|-12.50|Zoë|0|PAID|1", bare, "0|∅|∅|∅|∅|NEW|0", full[:len(full)-1], "!cut short",
			bare+"\x30\x09", "0|∅|∅|∅|∅|9|9", // a symbol of a later schema
			bare+"\x12\x01x", "!id is not encoded as int64",
			full+"\x10\x08\x2A\x02\x10\x05", "8|"+placedAt+"|-12.50|Zoë|5|PAID|1") // the last value wins, and messages merge
		c.expect(t, variant(source(Protobuf, "tags:list(string)", "sizes:list(int)", "l:int:lines.0.id", "x:int:counts.x", "card:string", "voucher:string")),
			full, `["a","b"]|[-1,2]|-3|1|∅|18446744073709551615`, bare, "[]|[]|∅|∅|∅|∅",
			full+"\x52\x01c\x40\x01", `["a","b"]|[-1,2,-1]|-3|1|c|∅`)
		c.expect(t, variant(source(Protobuf, "weight:float", "note:string", "took:float", "extra:string", "k:int:extra.k.0", "token:string", "gift:bool", "buyer:string")),
			full, `0.1||1.5|{"k":[1,null,"v"]}|1|/wA=|true|{"name":"Zoë","age":0}`, bare, "0|∅|∅|∅|∅||false|∅")
		c.expect(t, variant(source(Protobuf, "voucher:int")), full, "!does not fit in a 64-bit int")
	}
	c.expect(t, source(Protobuf, "id:int"), c.records["protobuf ping"], "5", c.records["protobuf line"], "-4", bare[:5]+"\x02\x10", "!name no message", bare[:5], "!name no message")
	c.expect(t, localFile(source(Protobuf, "id:int")), c.records["protobuf ping"], "!is a shop.Ping")

	c.server.SeedSchema("spelled-out", 1, 50, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import "confluent/meta.proto";
		message M { repeated CountsEntry counts = 1 [(confluent.field_meta) = {doc: "d"}];
		message CountsEntry { option map_entry = true; string key = 1; int32 value = 2; } }`})
	c.server.SeedSchema("broken", 1, 51, sr.Schema{Type: sr.TypeProtobuf, Schema: `import "absent.proto";`})
	c.expect(t, source(Protobuf, "x:int:counts.x"), "\x00\x00\x00\x00\x32\x00\x0A\x05\x0A\x01x\x10\x03", "3", "\x00\x00\x00\x00\x33\x00", "!schema 51 cannot be used")
}

func TestJSONFromConfluent(t *testing.T) {
	c := loadConfluent(t)
	framed, unknown := c.records["json full"], "\x00\x00\x00\x01\x00{\"id\":8}"
	c.expect(t, source(JSON, "id:int"), framed, "7", `{"id":1}`, "1", unknown, "!no schema with the ID 256", "\x01"+framed[1:], "!not a JSON object", c.records["avro bare"], "!is for avro")
	expect(t, source(JSON, "id:int"), framed, "7", unknown, "8")
}

func TestAnUnknownIDMayBeGivenOutLater(t *testing.T) {
	c := loadConfluent(t)
	s := mustCompile(t, source(Avro, "n:int"))
	d, in := s.Decoder().With(c.client), batchOf("\x00\x00\x00\x00\x63\x02")
	before := outcomes(s, d, in)[0]
	c.server.SeedSchema("late", 1, 99, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"n","type":"int"}]}`})
	if after := outcomes(s, d, in)[0]; !matches(before, "!no schema") || after != "1" {
		t.Errorf("got %s, then %s", before, after)
	}
}

func TestSchemaFiles(t *testing.T) {
	const list = `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"next","type":["null","R"]},
		{"name":"voids","type":{"type":"array","items":"null"}}]}`
	deep := strings.Repeat("\x02\x02", 300) + "\x02\x00" + strings.Repeat("\x00", 301)
	countless := "\x02\x00" + string(protowire.AppendVarint(nil, 1<<62)) + "\x00"
	expect(t, withSchema(t, source(Avro, "n:int"), list),
		"\x0A\x00\x00", "5", "\x40\x00\x03\x00\x00", "32", countless, "1", deep, "!nested more than 256", "\x00\x00\x00\x00\x01\x0A\x00\x00", "!set framing: registry")
	expect(t, withSchema(t, source(Protobuf, "n:int", "s:string"), `syntax = "proto2"; message M { optional int32 n = 1 [default = -4]; optional string s = 2; }`),
		"", "-4|∅", "\x08\x20", "32|∅", "\x12\x01\xFF", "!not valid UTF-8", "\x1B\x08\x01\x1C", "-4|∅")

	for want, c := range map[string]Config{
		`no field "nxt"; did you mean "next"`:  withSchema(t, source(Avro, "n:int:next.nxt.n"), list),
		`no field "x", as what it would be in`: withSchema(t, source(Avro, "n:int:n.x"), list),
		"cannot use the schema":                withSchema(t, source(Avro, "n:int"), "{"),
		`set message to one of "A", "B"`:       withSchema(t, source(Protobuf, "n:int"), "message A {} message B {}"),
		"schema:1:11":                          withSchema(t, source(Protobuf, "n:int"), "message A ?"),
		"schema is for format: avro or":        withSchema(t, source(JSON, "n:int"), list),
		"name its file in schema":              source(Avro, "n:int").with(func(c *Config) { c.Framing = "none" }),
	} {
		if _, problems := Compile(c); len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("got %v, want %s", problems, want)
		}
	}
}

func TestDamagedRecordsAreRejectedOrRead(t *testing.T) {
	c, r := loadConfluent(t), rand.New(rand.NewPCG(3, 4))
	for _, kind := range []Kind{Avro, Protobuf} {
		s := mustCompile(t, source(kind, "id:int", "placed_at:time", "price:decimal(2)", "buyer:string", "n:string:buyer.name", "state:string",
			"tags:list(string)", "x:int:counts.x", "lines:string", "extra:string", "took:string", "weight:float"))
		d, good := s.Decoder().With(c.client), c.records[string(kind)+" full"]
		var records []string
		for range 5000 {
			record := []byte(good[:len(good)-r.IntN(2)*r.IntN(20)])
			for range 1 + r.IntN(3) {
				record[registry.HeaderBytes+r.IntN(len(record)-registry.HeaderBytes)] = byte(r.Uint32())
			}
			records = append(records, string(record), good)
		}
		results := outcomes(s, d, batchOf(records...))
		for i := 0; i < len(results); i += 2 {
			if results[i] == skipped || results[i+1] != results[1] || results[1][0] == '!' {
				t.Fatalf("%q gave %s, and the next %s", records[i], results[i], results[i+1])
			}
		}
	}
}

func TestAvroNumbersAndTextsOfEverySize(t *testing.T) {
	c := withSchema(t, source(Avro, "n:int", "s:string"), `{"type":"record","name":"R","fields":[{"name":"m","type":"long"},
		{"name":"n","type":["long","null"]},{"name":"r","type":"string"},{"name":"s","type":["null","string"]}]}`)
	for bits := range 64 {
		for _, n := range []int64{1 << bits, 1<<bits - 1, -1 << bits, -1<<bits - 1} {
			long := string(binary.AppendVarint(nil, n))
			text := func(s string) string { return string(binary.AppendVarint(nil, int64(len(s)))) + s }
			good, unused := strings.Repeat("a", bits+bits/60*70_000), text(strings.Repeat("\xFF", 2*bits))
			if n != 1<<bits {
				good = good[:min(len(good), 70)]
			}
			start := long + "\x00" + long + unused + "\x02"
			expect(t, c, start+text(good), fmt.Sprint(n, "|", good), start+text(good+"\xFF"), "!not valid UTF-8", start+text(good + "a")[:len(good)+1], "!cut short")
		}
	}
}

// Registries and writers let these through, and none of them changes a byte.
func TestSloppyAvroSchemas(t *testing.T) {
	c := loadConfluent(t)
	for i, field := range []string{
		`"name": "x", "type": [{"type": "fixed", "name": "F", "size": 0}, "null"], "default": null`,
		`"name": "x", "type": "string", "default": null`,
		`"name": "x", "type": ["null", "string"], "default": "null"`,
		`"name": "x", "type": "int", "default": "0"`,
		`"name": "user-id", "type": {"type": "string", "avro.java.string": "String", "logicalType": "varchar"}`,
		`"name": "x", "type": {"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": 4}`,
		`"name": "x", "type": {"type": "bytes", "logicalType": "decimal"}`,
		`"name": "x", "type": {"type": "enum", "name": "E", "symbols": ["a-b"], "default": "c"}`,
		`"name": "a-b", "type": "int", "doc": null, "order": "ASCENDING"`,
	} {
		c.server.SeedSchema(fmt.Sprint("sloppy", i), 1, 60+i, sr.Schema{Schema: `{"type": "record", "name": "R", "namespace": "my-db.public", "fields": [{` + field + `},
			{"name": "b", "type": "shop.Buyer"}]}`, References: []sr.SchemaReference{{Name: "shop.Buyer", Subject: "buyer", Version: 1}}})
		c.expect(t, source(Avro, "name:string:b.name"), string(registry.AppendHeader(nil, uint32(60+i)))+"\x00\x02a\x00\x00", "a")
	}
}

func (c *confluent) expect(t *testing.T, config Config, pairs ...string) {
	t.Helper()
	expectWith(t, c.client, config, pairs...)
}
