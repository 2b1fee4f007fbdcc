package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format/registry"
)

// readWhole returns "LINE:OUTCOME" for each record and then any error, and the outcomes of the same records on a topic.
func readWhole(t *testing.T, client *registry.Client, c Config, r io.Reader) (local, fed []string) {
	t.Helper()
	s := mustCompile(t, c)
	f, err := s.OpenFile(r)
	if err == nil {
		err = f.PrepareWire("topic", client)
	}
	var in record.Batch
	for err == nil {
		var block *Block
		for block, err = f.Next(); err == nil && block.Split(&in, 100); {
			var wire []string
			for i, got := range outcomes(f.Spec(), f.Spec().Decoder().With(client), &in) {
				local, wire = append(local, fmt.Sprint(in.Offsets[i], ":", got)), append(wire, string(f.AppendWire(nil, in.Values[i])))
			}
			fed = append(fed, outcomes(s, s.Decoder().With(client), batchOf(wire...))...)
		}
	}
	if !errors.Is(err, io.EOF) {
		local = append(local, "file:!"+err.Error())
	}
	return local, fed
}

// expectFile reads a file at once and byte by byte, and feeds it.
func expectFile(t *testing.T, c Config, text string, want ...string) {
	t.Helper()
	expectFileWith(t, new(registry.Client), c, text, want...)
}

func expectFileWith(t *testing.T, client *registry.Client, c Config, text string, want ...string) {
	t.Helper()
	readers := []io.Reader{strings.NewReader(text)}
	if len(text) < blockBytes {
		readers = append(readers, iotest.OneByteReader(strings.NewReader(text)))
	}
	for _, r := range readers {
		got, fed := readWhole(t, client, c, r)
		ok := len(got) == len(want)
		for i := 0; ok && i < len(got); i++ {
			place, outcome, _ := strings.Cut(got[i], ":")
			wanted, samePlace := strings.CutPrefix(want[i], place+":")
			ok = samePlace && matches(outcome, wanted) && (i >= len(fed) || fed[i] == outcome || fed[i][0] == '!' && outcome[0] == '!')
		}
		if !ok {
			t.Errorf("%.100q through %T:\n got %.200q\n fed %.200q\nwant %q", text, r, got, fed, want)
		}
	}
}

func TestJSONFileLayouts(t *testing.T) {
	c := source(JSON, "a:int")
	expectFile(t, c, ` [{"a":1},{"a":2,"s":"]}\""}]`, "1:1", "1:2")
	expectFile(t, c, "\uFEFF[\r\n  {\r\n    \"a\": 1\r\n  },\r\n  7,\r\n  null,\r\n  {\"a\": 2}\r\n]\r\n[]\r\n[{\"a\":3}]", "2:1", "5:!not a JSON object", "6:!not a JSON object", "7:2", "10:3")
	expectFile(t, c, "[ ]\n")
	expectFile(t, c, "{\n\"a\": 1, \"b\": [\n{}\n]\n}\n\n{\n\"a\": 2\n}\n", "1:1", "7:2")
	expectFile(t, c, "{\"a\": 1,\n \"b\": 0}\n{\"a\": 2}", "1:1", "3:2")
	expectFile(t, c, `{"a":1}{"a":2} {"a":3}`, "1:1", "1:2", "1:3")
	expectFile(t, c, "{\"a\":1},\n{\"a\":2},\n", "1:1", "2:2")
	expectFile(t, source(JSON, "a:int:1"), "[1,2]\n[3,4]\n", "1:2", "2:4")
	expectFile(t, source(JSON, "a:int:1"), "[[1,2],\n[3,4]]\n", "1:2", "2:4")

	// A broken record takes no other with it.
	expectFile(t, c, "{\"a\":\n{\"a\":2}\n{\"a\":3}\n", "1:!breaks off", "2:2", "3:3")
	expectFile(t, c, "[INFO] started\n{\"a\":2}\n", "1:!not a JSON object", "2:2")
	expectFile(t, c, "{\n \"a\": None\n}\noops\n{\n \"a\": \"open\n{\n \"a\": 3\n}\n{\n \"a\"", "1:!malformed", "4:!not a JSON object", "5:!malformed", "7:3", "10:!breaks off")
	expectFile(t, c, "[\n {\"a\":1,},\n {\"a\":[2,\n {\"a\":3}\n]", "2:!malformed", "3:!breaks off", "4:3")
	expectFile(t, c, `[{"a":1},`, "1:1", "file:!never closed")
	expectFile(t, c, `[{"s":"`+strings.Repeat("}", MaxRecordBytes+blockBytes)+`"},{"a":2}]`, "1:!larger than 16 MiB", "1:2")
}

func TestAvroContainers(t *testing.T) {
	registered := loadConfluent(t)
	fields := []string{"id:int", "placed_at:time", "price:decimal(2)", "n:string:buyer.name"}
	full, bare := "7|"+placedAt+"|-12.50|Zoë", "-1|"+placedAt+"|0.05|∅"
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard", "bzip2"} {
		for _, kind := range []Kind{Avro, JSON} {
			expectFileWith(t, registered.client, source(kind, fields...), readFixture(t, "orders-"+codec+".avro"), "1:"+full, "2:"+bare, "3:"+full)
		}
	}
	file := readFixture(t, "orders-null.avro")
	expectFileWith(t, registered.client, source(Avro, fields...), file[:len(file)-3], "file:!cut short")
	expectFileWith(t, registered.client, source(Avro, fields...), file[:len(file)-1]+"x", "file:!damaged")
	expectFile(t, source(CSV, "id:int"), file, "file:!it is an Avro file")
	expectFile(t, source(Avro, "id:int"), `{"id":1}`, "file:!name the source's schema file")

	own := withSchema(t, source(Avro, "id:int"), `{"type":"record","name":"R","fields":[{"name":"id","type":["null","long"]}]}`)
	expectFile(t, own, file, "file:!its schema is not the one in")
	expectFile(t, own, "{\"id\":1}\n\n{\"id\":{\"long\":2}}\n{\"id\":\"x\"}", "1:1", "3:2", "4:!does not fit the schema")
}

func TestProtobufFiles(t *testing.T) {
	registered := loadConfluent(t)
	own := withSchema(t, source(Protobuf, "n:int"), `syntax = "proto3"; message M { int32 n = 1; }`)
	for _, framing := range []string{"none", "registry"} {
		own.Framing = framing
		expectFileWith(t, registered.client, own, "{\"n\": 3}\n\n{}\n{\"m\": 1}\n", "1:3", "3:0", "4:!does not fit the schema")
	}
	own.Framing = ""
	expectFile(t, own, "\x02\x08\x03\x00\x01\x08\x02\x08", "1:3", "2:0", "3:!cut short", "file:!message 4 is cut short")
	ping := registered.records["protobuf ping"]
	expectFileWith(t, registered.client, source(Protobuf, "id:int"), string(rune(len(ping)))+ping, "1:5")
	expectFile(t, source(Protobuf, "id:int"), string(rune(len(ping)))+ping, "file:!need a schema")
}

func TestParquetFromArrow(t *testing.T) {
	for _, name := range []string{"orders.parquet", "orders-spark.parquet"} {
		file := readFixture(t, name)
		expectFile(t, source(Parquet, "ID:int", "placed_at:time", "price:decimal(2)", "n:string:buyer.name", "tags:list(string)", "y:int:counts.y", "_absent:int"), file,
			"1:7|"+placedAt+`|-12.50|Zoë|["a","b"]|2`, "2:-1|∅|∅|∅|[]|∅", `3:3|∅|0.05|∅|[null,"c"]|∅`)
		expectFile(t, source(JSON, "weight:float", "day:time", "wall:time", "token:string", "gift:bool", "big:string", "key:string"), file,
			"1:0.1|2026-03-01T00:00:00Z|"+placedAt+"|/wA=|true|18446744073709551615|00000000-0000-0000-0000-000000000001", "2:∅|∅|∅|∅|∅|∅|∅", "3:∅|∅|∅|∅|∅|∅|∅")
		expectFile(t, source(Parquet, "nest:string", "lines:string", "buyer:string"), file,
			`1:[[1],[],null]|[{"sku":"s","sizes":[1,2]},null]|{"name":"Zoë","age":30}`, `2:[]|∅|{"name":null,"age":null}`, "3:∅|∅|∅")
		expectFile(t, source(Parquet, "prize:int"), file, `file:!no column "prize"; did you mean "price"`)
		expectFile(t, source(Parquet, "id:int"), file[:len(file)-9], "file:!damaged or cut short")
	}
	expectFile(t, source(Parquet, "id:int"), "id\n1\n", "file:!not a Parquet file")
	expectFile(t, source(CSV, "id:int"), zipMagic+"rest", "file:!save the sheet as CSV")
}

func TestORC(t *testing.T) {
	file := readFixture(t, "../orc/testdata/union.orc")
	for _, kind := range []Kind{ORC, JSON} {
		expectFile(t, source(kind, "V:string"), file, "1:1", "2:a", "3:∅", "4:2")
	}
	expectFile(t, source(ORC, "w:int"), file, `file:!no column "w"`)
	expectFile(t, source(CSV, "v:int"), file, "file:!it is an ORC file")
	expectFile(t, source(ORC, "v:int"), "v\n1\n", "file:!not an ORC file")
	expectFile(t, source(CSV, "ORCID:int"), "ORCID\n1\n", "2:1")
	if g, err := GuessFile(strings.NewReader(readFixture(t, "../orc/testdata/all-lz4.orc"))); err != nil || g.Kind != ORC || g.Records != 300 {
		t.Errorf("the guess is %+v, %v", g, err)
	}
}

func TestParquetOfManyPages(t *testing.T) {
	type row struct {
		N    int64    `parquet:"n"`
		Tags []string `parquet:"tags"`
	}
	rows, want := make([]row, 5000), []string{}
	for i := range rows {
		rows[i] = row{int64(i), strings.Fields(strings.Repeat(fmt.Sprint("t", i, " "), i%4))}
		want = append(want, fmt.Sprintf("%d:%d|%s", i+1, i, strings.ReplaceAll(fmt.Sprintf("%q", rows[i].Tags), " ", ",")))
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.PageBufferSize(1000), parquet.MaxRowsPerRowGroup(1700)); err != nil {
		t.Fatal(err)
	}
	expectFile(t, source(Parquet, "n:int", "tags:list(string)"), file.String(), want...)
}

func TestDamagedFilesEnd(t *testing.T) {
	r, c := rand.New(rand.NewPCG(5, 6)), source(JSON, "id:int", "tags:string", "lines:string", "counts:string", "key:string", "price:string")
	for _, name := range []string{"orders.parquet", "orders-spark.parquet", "orders-null.avro", "orders-snappy.avro"} {
		good, failures := readFixture(t, name), 0
		for range 150 {
			file := []byte(good)
			file[4+r.IntN(len(file)-4)] = byte(r.Uint32())
			if got, _ := readWhole(t, new(registry.Client), c, bytes.NewReader(file)); strings.Contains(strings.Join(got, ""), "file:!") {
				failures++
			}
		}
		if failures == 0 {
			t.Errorf("%s: no damage was noticed", name)
		}
	}
}
