package format

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format/avro"
	"github.com/weir/weir/internal/format/registry"
)

// changing returns a source whose key is its first field.
func changing(changes Changes, kind Kind, fields ...string) Config {
	return source(kind, fields...).with(func(c *Config) { c.Changes, c.Key = changes, []int{0} })
}

const tombstone = "(tombstone)"

// keyed makes a batch of records that are written as withKey gives them, or as a value without a key.
func keyed(records ...string) *record.Batch {
	b := batchOf(records...)
	for i, text := range records {
		var key []byte
		if before, after, ok := strings.Cut(text, "\t\t"); ok {
			key, b.Values[i] = []byte(before), []byte(after)
		}
		if string(b.Values[i]) == tombstone {
			b.Values[i] = nil
		}
		b.Keys, b.Headers = append(b.Keys, key), append(b.Headers, nil)
	}
	return b
}

func withKey(key, value string) string { return key + "\t\t" + value }

// expectChanges is expect with each row's op before it, and the numbers of its unchanged fields after it.
func expectChanges(t *testing.T, client *registry.Client, c Config, pairs ...string) {
	t.Helper()
	s := mustCompile(t, c)
	var records []string
	for i := 0; i < len(pairs); i += 2 {
		records = append(records, pairs[i], pairs[i])
	}
	d := s.Decoder().With(client)
	results := outcomes(s, d, keyed(records...))
	for _, row := range d.decoded.Rows {
		op := d.decoded.Ops[row]
		results[row] = []string{"put ", "delete ", "tombstone ", "truncate "}[op] + results[row]
		if (op == OpPut) == (d.decoded.Times[row] == record.NoTime) {
			t.Errorf("%.200q has the time %d", records[row], d.decoded.Times[row])
		}
	}
	for _, cell := range d.decoded.Unchanged {
		results[cell.Row] += fmt.Sprint(" ~", cell.Field)
	}
	for i, got := range results {
		if want := pairs[i|1]; !matches(got, want) {
			t.Errorf("%.300q:\n got %s\nwant %s", records[i], got, want)
		}
	}
}

func event(op, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"connector":"postgresql","lsn":7,"xmin":null},"transaction":null,"op":%q,"ts_ms":1}`, before, after, op)
}

func wrapped(schema, payload string) string {
	return `{"schema":` + schema + `,"payload":` + payload + `}`
}

// structOf writes a schema of Connect's. A field is "name:type" or "name:type:logical name", or else a schema's own text.
func structOf(name string, fields ...string) string {
	for i, f := range fields {
		if parts := append(strings.Split(f, ":"), ""); f[0] != '{' {
			fields[i] = fmt.Sprintf(`{"type":%q,"optional":true,"name":%q,"parameters":{"scale":"2"},"field":%q}`, parts[1], parts[2], parts[0])
		}
	}
	return fmt.Sprintf(`{"type":"struct","fields":[%s],"optional":false,"field":%q}`, strings.Join(fields, ","), name)
}

// placeholderNumbers is the placeholder in an array of numbers.
var placeholderNumbers = strings.ReplaceAll(fmt.Sprintf("%d", []byte(placeholder)), " ", ",")

const connectDecimal = "org.apache.kafka.connect.data.Decimal"

func TestUpserts(t *testing.T) {
	expectChanges(t, nil, changing(Upsert, JSON, "id:int", "_name:string"),
		`{"id":1,"name":"a"}`, "put 1|a",
		`{"name":"a"}`, "!field id: it is part of the key",
		withKey("1", tombstone), "tombstone ∅|∅", withKey("", " null\n"), "tombstone ∅|∅",
		withKey("1", wrapped("null", "null")), "tombstone ∅|∅",
		tombstone, "!has no Kafka key", "null", "!has no Kafka key", "", skipped,
		`{"id":1,"name":"`+placeholder+`"}`, "put 1|"+placeholder)
	expectChanges(t, nil, changing(Upsert, CSV, "id:string:$key", "name:string"),
		withKey("k", "null"), "put k|null", withKey("k", tombstone), "tombstone ∅|∅", "a", "!field id")
}

func TestDebezium(t *testing.T) {
	columns := []string{"id:int64", "name:string", "total:bytes:" + connectDecimal}
	schema := structOf("", structOf("before", slices.Clone(columns)...), structOf("after", columns...), "op:string")
	for _, hasSchema := range []bool{false, true} {
		total, key, wrap := `"771.91"`, `{"id":3}`, func(payload string) string { return payload }
		if hasSchema {
			total, key = `"AS2H"`, wrapped(structOf("", "id:int64"), key)
			wrap = func(payload string) string { return wrapped(schema, payload) }
		}
		row := `{"id":1,"name":"a","total":` + total + `}`
		expectChanges(t, nil, changing(Debezium, JSON, "id:int", "name:string", "total:decimal(2)"),
			wrap(event("c", "null", row)), "put 1|a|771.91", wrap(event("r", "null", row)), "put 1|a|771.91",
			wrap(event("u", `{"id":"bad"}`, row)), "put 1|a|771.91",
			wrap(event("u", "null", `{"id":1,"name":"`+placeholder+`","total":null}`)), "put 1|∅|∅ ~1",
			wrap(event("u", "null", `{"id":"x","name":"`+placeholder+`"}`)), "!field id",
			wrap(event("d", row, "null")), "delete 1|∅|∅",
			withKey(key, wrap(event("d", row, "null"))), "delete 3|∅|∅",
			withKey(`{"other":3}`, wrap(event("d", row, "null"))), "delete 1|∅|∅",
			withKey("Struct{id=3}", wrap(event("d", row, "null"))), "delete 1|∅|∅",
			withKey("\x00\x00\x00\x00\x01"+key, wrap(event("d", "null", "null"))), "delete 3|∅|∅",
			wrap(event("d", "null", "null")), "!field id: it is part of the key, and this delete",
			withKey(key, tombstone), "delete 3|∅|∅", withKey(key, wrap("null")), "delete 3|∅|∅",
			withKey(`{"other":3}`, tombstone), skipped, tombstone, skipped, "null", skipped,
			wrap(event("t", "null", "null")), "truncate ∅|∅|∅",
			wrap(event("c", "null", `{"name":"a"}`)), "!field id: it is part of the key",
			wrap(event("c", "null", `{}`)), "!field id: it is part of the key",
			wrap(event("c", "null", "null")), `!its "after" is null`,
			wrap(event("c", "null", `"{\"_id\":1}"`)), "!MongoDB",
			wrap(event("x", "null", row)), `!its op is "x"`,
			wrap(`{"op":"m","source":{},"message":{"prefix":"p"}}`), skipped,
			wrap(`{"ts_ms":1}`), skipped,
			wrap(`{"status":"END","id":"571:5","event_count":2,"ts_ms":1}`), skipped,
			wrap(`{"source":{},"ts_ms":1,"databaseName":"d","ddl":"drop table t","tableChanges":[]}`), skipped,
			wrap(row), "!changes: upsert", wrap(`{"id":1,"op":"c"}`), "!changes: upsert", wrap(`{"id":1,"ts_ms":1}`), "!changes: upsert",
			wrap(`{"specversion":"1.0","data":{}}`), "!CloudEvent", wrap(`{"x":1}`), `!it has no "op"`, wrap(`{"x":`), "!malformed JSON")
	}
	expectChanges(t, nil, changing(Debezium, JSON, "id:int", "total:decimal(2)", "discount:decimal(3)"),
		event("c", "null", `{"id":1,"total":"AS2H"}`), "!decimal.handling.mode",
		event("c", "null", `{"id":1,"discount":{"scale":3,"value":"fQ=="}}`), "put 1|∅|0.125")
}

func TestDebeziumMarkers(t *testing.T) {
	numbers := placeholderNumbers
	values := []string{numbers, strings.ReplaceAll(numbers, ",", ".0,"), fmt.Sprintf("{%q:%q}", placeholder, placeholder), `{"wkb":"` + placeholderPoints[0] + `","srid":4326}`}
	for _, text := range placeholderTexts {
		values = append(values, fmt.Sprintf("%q", text), fmt.Sprintf("[%q]", text))
	}
	for _, declared := range []string{"string", "json", "int", "list(string)", "list(int)", "decimal(2)", "time"} {
		for _, value := range values {
			expectChanges(t, nil, changing(Debezium, JSON, "id:int", "v:"+declared),
				event("u", "null", `{"id":1,"v":`+value+`}`), "put 1|∅ ~1", event("u", "null", `{"id":1,"v":null}`), "put 1|∅")
		}
	}
	expectChanges(t, nil, changing(Debezium, JSON, "id:int", "text:string", "doc:json", "until:unix_us", "day:date"),
		event("c", "null", `{"id":1,"text":"_`+placeholder[2:]+`_","doc":"{\"a\": [1]}","until":9223372036825200000,"day":-2147472691}`),
		"put 1|_"+placeholder[2:]+`_|{"a":[1]}|9999-12-31T23:59:59.999999Z|0001-01-01`,
		event("c", "null", `{"id":1,"until":-9223372036854775808,"day":2146033979}`), "put 1|∅|∅|0001-01-01T00:00:00Z|9999-12-31")
}

func TestKeyThatIsTheEventTime(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	const repeated = `{"at":"2024-11-03 01:20"}`
	expectChanges(t, nil, changing(Debezium, JSON, "at:time").with(func(c *Config) { c.TimeField, c.Zone = 0, zone }),
		event("c", "null", repeated), "put 2024-11-03T06:20:00Z", event("d", repeated, "null"), "delete 2024-11-03T06:20:00Z")

	s := mustCompile(t, changing(Debezium, JSON, "id:int", "at:time").with(func(c *Config) { c.TimeField, c.Zone = 1, zone }))
	in := keyed(event("c", "null", `{"id":1,"at":"2024-11-03 00:59"}`), event("d", `{"id":1}`, "null"), event("c", "null", `{"id":2,"at":"2024-11-03 01:01"}`))
	decoded := s.Decoder().Decode(in, newColumns(s))
	decoded.ResolveRepeated(in, func(int32) bool { return true })
	if got := time.Duration(decoded.Times[2] - decoded.Times[0]); got != 2*time.Minute {
		t.Errorf("the put after the delete is %v after the one before it", got)
	}
}

func TestDebeziumInAvro(t *testing.T) {
	const (
		keySchema   = `{"type":"record","name":"Key","fields":[{"name":"id","type":"long"}]}`
		beatSchema  = `{"type":"record","name":"Heartbeat","fields":[{"name":"ts_ms","type":"long"}]}`
		valueSchema = `{"type":"record","name":"Envelope","fields":[{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
			{"name":"id","type":"long"},{"name":"bio","type":["null","string"]},
			{"name":"total","type":{"type":"bytes","scale":2,"precision":10,"connect.parameters":{"scale":"2"},"connect.name":"` + connectDecimal + `","logicalType":"decimal"}},
			{"name":"rate","type":["null",{"type":"record","name":"VariableScaleDecimal","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}],
				"connect.name":"io.debezium.data.VariableScaleDecimal"}]},
			{"name":"paid","type":["null",{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}]},
			{"name":"days","type":{"type":"array","items":{"type":"int","connect.name":"io.debezium.time.Date"}}}]}]},
			{"name":"after","type":["null","Value"]},{"name":"source","type":"string"},{"name":"op","type":"string"}]}`
	)
	c := loadConfluent(t)
	encoder := func(id int, text string) func(string) string {
		c.server.SeedSchema(fmt.Sprint("s", id), 1, id, sr.Schema{Schema: text})
		schema, err := avro.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return func(value string) string {
			data, err := schema.AppendFromJSON(registry.AppendHeader(nil, uint32(id)), []byte(value))
			if err != nil {
				t.Fatal(err)
			}
			return string(data)
		}
	}
	key, beat, value := encoder(70, keySchema), encoder(71, beatSchema), encoder(72, valueSchema)
	change := func(op, before, after string) string {
		return value(fmt.Sprintf(`{"before":%s,"after":%s,"source":"s","op":%q}`, before, after, op))
	}
	row := func(bio, days string) string {
		return `{"id":1,"bio":"` + bio + `","total":"\u0001","rate":{"scale":3,"value":"}"},"paid":1740948768056000,"days":` + days + `}`
	}
	numbers := placeholderNumbers
	const paid = "2025-03-02T20:52:48.056Z"
	expectChanges(t, c.client, changing(Debezium, Avro, "id:int", "bio:string", "total:decimal(2)", "rate:float", "paid:time", "us:unix_us:paid", "days:list(string)"),
		change("c", "null", row("b", "[1]")), "put 1|b|0.01|0.125|"+paid+"|"+paid+`|["1970-01-02"]`,
		change("u", "null", row(placeholder, numbers)), "put 1|∅|0.01|0.125|"+paid+"|"+paid+"|∅ ~1 ~6",
		change("d", row("", "[]"), "null"), "delete 1|∅|∅|∅|∅|∅|∅",
		withKey(key(`{"id":5}`), change("d", "null", "null")), "delete 5|∅|∅|∅|∅|∅|∅",
		withKey(`{"id":6}`, tombstone), "delete 6|∅|∅|∅|∅|∅|∅",
		change("t", "null", "null"), "truncate ∅|∅|∅|∅|∅|∅|∅",
		beat(`{"ts_ms":1}`), skipped, key(`{"id":5}`), "!changes: upsert")
}

func TestConnectLogicalTypes(t *testing.T) {
	const debezium, kafka = "io.debezium.time.", "org.apache.kafka.connect.data."
	zone := time.FixedZone("", 3600)
	for _, c := range []struct{ schema, value, declared, want string }{
		{"bytes:" + connectDecimal, `"AS2H"`, "decimal(2)", "771.91"},
		{"bytes:" + connectDecimal, `"\/w=="`, "float", "-0.01"},
		{"bytes:" + connectDecimal, `"1234"`, "string", "-26588.24"},
		{"bytes:" + connectDecimal, `12.5`, "decimal(2)", "12.50"},
		{"bytes:" + connectDecimal, `"AS2H"`, "int", "!not a whole number"},
		{"bytes:" + connectDecimal, `null`, "int", "∅"},
		{"struct:io.debezium.data.VariableScaleDecimal", `{"scale":-2,"value":"fQ=="}`, "int", "12500"},
		{"string:io.debezium.data.Json", `"{\"a\": 1}"`, "json", `{"a":1}`},
		{"string:io.debezium.data.Json", `"{\"a\": 1}"`, "string", `{"a": 1}`},
		{"int32:" + kafka + "Date", "20160", "date", "2025-03-13"},
		{"int32:" + debezium + "Date", "20160", "time", "2025-03-12T23:00:00Z"},
		{"int32:" + debezium + "Date", "-1", "string", "1969-12-31"},
		{"int32:" + kafka + "Time", "86400000", "string", "24:00:00"},
		{"int64:" + debezium + "MicroTime", "-3020399500000", "string", "-838:59:59.5"},
		{"int64:" + debezium + "NanoTime", "1", "string", "00:00:00.000000001"},
		{"int64:" + debezium + "NanoTime", "1", "int", "1"},
		{"int64:" + kafka + "Timestamp", "1740948768056", "time", "2025-03-02T20:52:48.056Z"},
		{"int64:" + kafka + "Timestamp", "-1", "time", "1969-12-31T23:59:59.999Z"},
		{"int64:" + debezium + "Timestamp", "1740948768056", "time", "2025-03-02T19:52:48.056Z"},
		{"int64:" + debezium + "Timestamp", "1740948768056", "unix_ms", "2025-03-02T20:52:48.056Z"},
		{"int64:" + debezium + "MicroTimestamp", "1740948768056000", "date", "2025-03-02"},
		{"int64:" + debezium + "NanoTimestamp", "1740948768056000001", "time", "2025-03-02T19:52:48.056000001Z"},
		{"string:" + debezium + "ZonedTimestamp", `"2025-03-02T20:52:48+02:00"`, "time", "2025-03-02T18:52:48Z"},
		{"string:" + debezium + "IsoTimestamp", `"2025-03-02T20:52:48Z"`, "time", "2025-03-02T19:52:48Z"},
		{"string:" + debezium + "IsoDate", `"2025-03-02Z"`, "date", "2025-03-02"},
		{`{"type":"array","items":{"type":"bytes","name":"` + connectDecimal + `","parameters":{"scale":"1"}},"field":"v"}`, `["AQ==",null]`, "list(float)", "[0.1,null]"},
		{structOf("v", "d:bytes:"+connectDecimal, "n:int32"), `{"d":"AQ==","n":1}`, "json", `{"d":0.01,"n":1}`},
	} {
		if c.schema[0] != '{' {
			c.schema = "v:" + c.schema
		}
		schema, payload := structOf("", c.schema), `{"v":`+c.value+`}`
		for _, from := range []string{"v", "payload.v"} {
			expect(t, source(JSON, "v:"+c.declared+":"+from).with(func(c *Config) { c.Zone = zone }),
				wrapped(schema, payload), c.want, `{ "payload": `+payload+`, "schema": `+schema+` }`, c.want)
		}
	}
}

func TestConnectWrapping(t *testing.T) {
	decimals, texts := structOf("", "v:bytes:"+connectDecimal), structOf("", "v:string")
	expect(t, source(JSON, "v:string"),
		wrapped(`"v1"`, `{"v":"AQ=="}`), "∅", wrapped(`{"version":1}`, `{"v":"AQ=="}`), "∅",
		wrapped(decimals, `{"v":"AQ=="}`), "0.01", wrapped(texts, `{"v":"AQ=="}`), "AQ==", wrapped(decimals, `{"v":"Ag=="}`), "0.02",
		wrapped(decimals, `{"v":"AQ=="},"v":"own"`), "own", `{"v":"AQ=="}`, "AQ==",
		wrapped(decimals, "null"), skipped, wrapped(decimals, "5"), "!not a JSON object", wrapped(decimals, `{"v":}`), "!malformed JSON")
	outbox := wrapped(structOf("", "id:int32", "payload:string"), `{"id":1,"payload":"p"}`)
	expect(t, source(JSON, "id:int", "payload:string"), outbox, "1|p")
	expect(t, source(JSON, "id:int:payload.id", "payload:json", "kind:string:schema.type"), outbox, `1|{"id":1,"payload":"p"}|struct`)
	expect(t, source(JSON, "v:float"), `{"v":"AS2H"}`, "!decimal.handling.mode")
}

func TestChangesThatCannotWork(t *testing.T) {
	for _, c := range []Config{changing(Debezium, CSV, "id:int"), changing("other", JSON, "id:int"), changing(Upsert, JSON, "id:int").with(func(c *Config) { c.Key = nil })} {
		if _, problems := Compile(c); len(problems) != 1 || problems[0].Key != "changes" {
			t.Errorf("%s in %s: %v", c.Changes, c.Kind, problems)
		}
	}
}
