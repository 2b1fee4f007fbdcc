package format

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func (c *confluent) seedProto(id int, text string, references ...sr.SchemaReference) (header string) {
	c.server.SeedSchema(fmt.Sprint("s", id), 1, id, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; ` + text, References: references})
	return "\x00\x00\x00\x00" + string(rune(id))
}

func TestMessageIndexesCountOnlyWrittenMessages(t *testing.T) {
	const inner = `enum E { Z = 0; } message A { int32 a = 1; } message B { int32 b = 1; map<int32, int32> m = 2; message C { int32 c = 1; } }`
	const seven, outer = "\x08\x07", `message Outer { map<string, int32> counts = 1; ` + inner + ` }`
	c := loadConfluent(t)
	hidden := c.seedProto(60, outer)
	spelled := c.seedProto(61, `message Outer { repeated CountsEntry counts = 1;
		message CountsEntry { option map_entry = true; string key = 1; int32 value = 2; } `+inner+` }`)
	c.expect(t, source(Protobuf, "a:int", "b:int", "c:int"),
		hidden+"\x04\x00\x00"+seven, "7|∅|∅", hidden+"\x04\x00\x02"+seven, "∅|7|∅", hidden+"\x06\x00\x02\x00"+seven, "∅|∅|7",
		hidden+"\x04\x00\x04"+seven, "∅|7|∅", // from a client that counts the hidden one
		hidden+"\x04\x00\x06"+seven, "!name no message", hidden+"\x06\x00\x04\x00"+seven, "!name no message",
		spelled+"\x04\x00\x02"+seven, "7|∅|∅", spelled+"\x04\x00\x04"+seven, "∅|7|∅")

	own := mustCompile(t, withSchema(t, source(Protobuf, "c:int"), `syntax = "proto3"; `+outer).with(func(c *Config) { c.Message = "Outer.B.C" }))
	if got := own.schema.message.AppendIndexes(nil); string(got) != "\x06\x00\x02\x00" {
		t.Errorf("a feed would send the indexes %x", got)
	}
}

func TestImportsThatARegistryKnowsByItself(t *testing.T) {
	var imports string
	for name := range strings.FieldsSeq(`calendar_period color date datetime dayofweek decimal expr fraction interval latlng localized_text
		money month phone_number postal_address quaternion timeofday`) {
		imports += `import "google/type/` + name + `.proto"; `
	}
	for name := range strings.FieldsSeq("any api descriptor duration empty field_mask source_context struct timestamp type wrappers") {
		imports += `import "google/protobuf/` + name + `.proto"; `
	}
	c := loadConfluent(t)
	header := c.seedProto(60, imports+`import "confluent/meta.proto"; import "confluent/type/variant.proto";
		import "confluent/type/decimal.proto"; import "confluent/types/decimal.proto";
		message M {
			option (confluent.message_meta) = { rules: [{name: "late", expr: "this.day > 0"}] };
			google.type.DayOfWeek day = 1 [(confluent.field_meta) = { tags: ["a"], rules: [{name: "n", sql: "true"}] }, json_name = "weekday"];
			google.type.PostalAddress to = 2 [(confluent.field_meta).not_yet_invented = 1];
			confluent.type.Variant any = 3;
		}`)
	c.expect(t, source(Protobuf, "weekday:string", "city:string:to.locality"), header+"\x00\x08\x05\x12\x06\x3A\x04Oslo", "FRIDAY|Oslo")
}

func TestASchemaMayOnlyPassOnAnother(t *testing.T) {
	c := loadConfluent(t)
	c.seedProto(60, `package p; message A { int32 a = 1; } message B { int32 b = 1; }`)
	c.seedProto(61, `import public "leaf.proto";`, sr.SchemaReference{Name: "leaf.proto", Subject: "s60", Version: 1})
	header := c.seedProto(62, `import public "middle.proto";`, sr.SchemaReference{Name: "middle.proto", Subject: "s61", Version: 1})
	c.expect(t, source(Protobuf, "a:int", "b:int"), header+"\x00\x08\x07", "7|∅", header+"\x02\x02\x08\x07", "∅|7")

	own := withSchema(t, source(Protobuf, "units:int"), `syntax = "proto3"; import public "google/type/money.proto"; message Own {}`)
	own.Message = "Money"
	expect(t, own, "\x10\x07", "7")
}
