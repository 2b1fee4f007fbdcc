package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bufbuild/protocompile"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	ownavro "github.com/weir/weir/internal/format/avro"
	"github.com/weir/weir/internal/format/registry"
)

// A fuzzedRow is what a library and Weir must agree on, in each binary format.
type fuzzedRow struct {
	N     int64            `avro:"n" parquet:"n"`
	S     string           `avro:"s" parquet:"s"`
	O     *int64           `avro:"o" parquet:"o,optional"`
	L     []int64          `avro:"l" parquet:"l,list"`
	M     map[string]int64 `avro:"m" parquet:"m"`
	Inner struct {
		S string `avro:"s" parquet:"s"`
	} `avro:"inner" parquet:"inner"`
}

var fuzzedRowFields = []string{"n:int", "s:string", "o:int", "l:list(int)", "k:int:m.k", "i:string:inner.s"}

// outcome is what the fuzzedRowFields must be.
func (r fuzzedRow) outcome() string {
	o, k := "∅", "∅"
	if r.O != nil {
		o = fmt.Sprint(*r.O)
	}
	if value, ok := r.M["k"]; ok {
		k = fmt.Sprint(value)
	}
	list, _ := json.Marshal(append([]int64{}, r.L...))
	return fmt.Sprintf("%d|%s|%s|%s|%s|%s", r.N, r.S, o, list, k, r.Inner.S)
}

func (r fuzzedRow) isText() bool {
	for key := range r.M {
		if !utf8.ValidString(key) {
			return false
		}
	}
	return utf8.ValidString(r.S) && utf8.ValidString(r.Inner.S)
}

func FuzzAvro(f *testing.F) {
	const text = `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"s","type":"string"},{"name":"o","type":["null","long"]},
		{"name":"l","type":{"type":"array","items":"long"}},{"name":"m","type":{"type":"map","values":"long"}},
		{"name":"inner","type":{"type":"record","name":"I","fields":[{"name":"s","type":"string"}]}}]}`
	f.Add([]byte("\x02\x02a\x02\x04\x04\x02\x03\x00\x02\x02k\x06\x00\x02b"))
	f.Add([]byte("\x02\x00\x00\x01\x02\x02\x00\x00\x00"))
	schema, err := avro.Parse(text)
	if err != nil {
		f.Fatal(err)
	}
	s := mustCompile(f, withSchema(f, source(Avro, fuzzedRowFields...), text))
	f.Fuzz(func(t *testing.T, data []byte) {
		got := outcomeOf(s, string(data))
		var want fuzzedRow
		if rest, err := schema.Decode(data, &want); err == nil && len(rest) == 0 && want.isText() && got != want.outcome() {
			t.Fatalf("%q gave %q, want %q", data, got, want.outcome())
		}
	})
}

// Under any schema, skipping a value and writing it agree on its end, and what is written is JSON.
func FuzzAvroSchemas(f *testing.F) {
	f.Add(`{"type":"record","name":"R","fields":[{"name":"a","type":["null","R",{"type":"map","values":"double"}]},{"name":"e","type":{"type":"enum","name":"E","symbols":["x"]}}]}`, "\x02\x00\x00\x00")
	f.Add(`{"type":"record","name":"R","fields":[{"name":"d","type":{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4,"scale":2}},{"name":"t","type":{"type":"long","logicalType":"timestamp-micros"}}]}`, "\xFF\x01\x02")
	f.Fuzz(func(t *testing.T, text, data string) {
		schema, err := ownavro.Parse(text)
		if err != nil {
			return
		}
		written, end := schema.Root.AppendJSON(nil, data, 0)
		if end >= 0 && (end != schema.Root.Skip(data, 0) || !json.Valid(written)) {
			t.Fatalf("%q in %s gave %q, which ends at %d", data, text, written, end)
		}
	})
}

func FuzzProtobuf(f *testing.F) {
	const text = `syntax = "proto3"; message R { sint64 n = 1; string s = 2; oneof choice { int32 o = 3; string other = 7; } repeated int64 l = 4;
		map<string, sfixed32> m = 5; message I { string s = 1; } I inner = 6; }`
	f.Add([]byte("\x08\x03\x12\x01a\x18\x05\x22\x02\x01\x02\x20\x03\x2A\x08\x0A\x01k\x15\x01\x00\x00\x00\x32\x03\x0A\x01b\x32\x00\x3A\x00"))
	f.Add([]byte("\x18\x05\x38\x01")) // the other field of the oneof, with a wrong wire type, unsets nothing
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"r.proto": text})}
	files, err := (&protocompile.Compiler{Resolver: resolver}).Compile(f.Context(), "r.proto")
	if err != nil {
		f.Fatal(err)
	}
	s := mustCompile(f, withSchema(f, source(Protobuf, fuzzedRowFields...), text))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, message := outcomeOf(s, string(data)), dynamicpb.NewMessage(files[0].Messages().Get(0))
		// The library keeps a field of the wrong wire type as an unknown one, where Weir rejects the record.
		if proto.Unmarshal(data, message) != nil || len(data) == 0 || got[0] == '!' && !reflect.DeepEqual(reencoded(t, data, message), data) {
			return
		}
		var want struct {
			N     int64 `json:",string"`
			S     string
			O     *int64
			L     []json.Number
			M     map[string]int64
			Inner *struct{ S string }
		}
		if err := json.Unmarshal([]byte(protojson.Format(message)), &want); err != nil {
			t.Fatal(err)
		}
		row := fuzzedRow{N: want.N, S: want.S, O: want.O, M: want.M}
		for _, item := range want.L {
			n, _ := item.Int64()
			row.L = append(row.L, n)
		}
		if row.Inner.S = "∅"; want.Inner != nil {
			row.Inner.S = want.Inner.S
		}
		if got != row.outcome() {
			t.Fatalf("%q gave %q, want %q", data, got, row.outcome())
		}
	})
}

// reencoded is the library's own encoding of the fields that it knows.
func reencoded(t *testing.T, data []byte, like *dynamicpb.Message) []byte {
	known := like.New().Interface()
	err := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, known)
	if err == nil {
		data, err = proto.MarshalOptions{Deterministic: true}.Marshal(known)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Rows that the library writes are read back. The bytes of shape decide what each row holds.
func FuzzParquetRows(f *testing.F) {
	f.Add([]byte{0, 1, 2, 7, 255, 16}, "é\"\n", int64(-5), uint8(2))
	c := source(Parquet, fuzzedRowFields...)
	f.Fuzz(func(t *testing.T, shape []byte, text string, n int64, layout uint8) {
		var rows []fuzzedRow
		var want []string
		for i, bits := range shape[:min(len(shape), 100)] {
			row := fuzzedRow{N: n >> (bits >> 2), S: strings.ToValidUTF8(text, "")}
			if bits&1 != 0 {
				row.O, row.Inner.S = &n, row.S
			}
			if bits&2 != 0 {
				row.M = map[string]int64{"k": int64(i), "j" + row.S: n}
			}
			for j := range int64(bits >> 5) {
				row.L = append(row.L, n+j)
			}
			rows, want = append(rows, row), append(want, fmt.Sprint(i+1, ":", row.outcome()))
		}
		var file bytes.Buffer
		if err := parquet.Write(&file, rows, parquet.DataPageVersion(1+int(layout&1)), parquet.MaxRowsPerRowGroup(1+int64(layout>>1))); err != nil {
			t.Fatal(err)
		}
		if got, _ := readWhole(t, new(registry.Client), c, &file); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

// A damaged Avro or Parquet file gives records or an error, and no crash. As the files are large, the fuzzer patches them.
func FuzzDamagedFiles(f *testing.F) {
	var files []string
	for i, name := range []string{"orders.parquet", "orders-spark.parquet", "orders-null.avro", "orders-snappy.avro", "orders-zstandard.avro"} {
		files = append(files, readFixture(f, name))
		f.Add(uint8(i), uint16(40), []byte{0xFF}, uint16(300), []byte{0})
	}
	s := mustCompile(f, source(JSON, "id:int", "placed_at:time", "price:string", "tags:string", "buyer:string", "counts:string"))
	f.Fuzz(func(t *testing.T, choice uint8, fromStart uint16, first []byte, fromEnd uint16, second []byte) {
		data := []byte(files[int(choice)%len(files)])
		copy(data[int(fromStart)%len(data):], first)
		copy(data[len(data)-int(fromEnd)%len(data):], second)
		file, err := s.OpenFile(bytes.NewReader(data))
		var batch record.Batch
		for records := 0; err == nil; records += len(batch.Values) {
			var block *Block
			if block, err = file.Next(); err == nil && block.Split(&batch, blockBytes) {
				file.Spec().Decoder().Decode(&batch, newColumns(s))
			}
			if records > 1<<20 {
				t.Fatalf("%d bytes gave %d records, such as %q", len(data), records, vec.AsString(batch.Values[0]))
			}
		}
	})
}
