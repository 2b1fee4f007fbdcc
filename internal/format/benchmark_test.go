package format

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format/registry"
)

const (
	gatewayJSON    = `{"ts":%d,"service":"shop.api%03d.get","kind":"%s","app":"app%05d","user":"u%07d","region":"%s","version":"v%d","bytes":%d,"error":%d,"ms":%d,"trace":"%016x%016x"}`
	gatewayCSV     = `%d,shop.api%03d.get,%s,app%05d,u%07d,%s,v%d,%d,%d,%d,%016x%016x`
	gatewayLogfmt  = `ts=%d service=shop.api%03d.get kind=%s app=app%05d user=u%07d region=%s version=v%d bytes=%d error=%d ms=%d trace=%016x%016x`
	gatewayPattern = `^(?P<ts>\d+),(?P<service>[^,]+),(?P<kind>\w+),(?P<app>\w+),(?P<user>\w+),(?P<region>[^,]+),(?P<version>\w+),(?P<bytes>\d+),(?P<error>\d+),(?P<ms>\d+),.*$`
	gatewayAvro    = `{"type":"record","name":"Call","fields":[{"name":"ts","type":"long"},{"name":"service","type":"string"},
		{"name":"kind","type":"string"},{"name":"app","type":"string"},{"name":"user","type":["null","string"]},{"name":"region","type":"string"},
		{"name":"version","type":"string"},{"name":"bytes","type":"int"},{"name":"error","type":["null","int"]},{"name":"ms","type":"int"},{"name":"trace","type":"string"}]}`
	gatewayProto = `syntax = "proto3"; message Call { int64 ts = 1; string service = 2; string kind = 3; string app = 4; string user = 5;
		string region = 6; string version = 7; int32 bytes = 8; int32 error = 9; int32 ms = 10; string trace = 11; }`
	gatewayRows = 1024
)

// gateway returns an API gateway's source and log. It has more batches than a branch predictor can learn.
func gateway(t testing.TB, kind Kind, layout string) (*Spec, *Decoder, [][]string) {
	r := rand.New(rand.NewPCG(1, 2))
	regions := []string{"eu-west", "eu-north", "us-east", "us-west", "ap-south", "ap-east"}
	batches := make([][]string, 8)
	for i := range len(batches) * gatewayRows {
		verb, code := "read", 0
		if r.IntN(5) == 0 {
			verb = "write"
		}
		if r.IntN(25) == 0 {
			code = 503
		}
		batches[i/gatewayRows] = append(batches[i/gatewayRows], fmt.Sprintf(layout, 1_767_225_600_000+r.Int64N(2000), r.IntN(500), verb,
			r.IntN(10_000), r.IntN(1_000_000), regions[r.IntN(len(regions))], 1+r.IntN(3), 100+r.IntN(8000), code,
			1+int(r.ExpFloat64()*40), r.Uint64(), r.Uint64()))
	}
	c := source(kind, "ts:unix_ms", "service:string", "_kind:string", "app:string", "_user:string",
		"region:string", "version:string", "bytes:int", "error:int", "ms:int")
	c.TimeField = 0
	var client *registry.Client
	switch kind {
	case Regex:
		c.Pattern = gatewayPattern
	case Avro, Protobuf:
		client, c.Framing = loadConfluent(t).client, "registry"
		f, err := mustCompile(t, withSchema(t, c, map[Kind]string{Avro: gatewayAvro, Protobuf: gatewayProto}[kind])).OpenFile(strings.NewReader("{}"))
		if err != nil || f.PrepareWire("calls", client) != nil {
			t.Fatal(err)
		}
		for _, batch := range batches {
			for i, text := range batch {
				batch[i] = string(f.AppendWire(nil, []byte(text)))
			}
		}
	}
	s := mustCompile(t, c)
	return s, s.Decoder().With(client), batches
}

func reportPerRecord(b *testing.B, records int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
}

func TestDecodingDoesNotAllocate(t *testing.T) {
	for kind, layout := range map[Kind]string{JSON: gatewayJSON, CSV: gatewayCSV, Logfmt: gatewayLogfmt, Regex: gatewayCSV, Avro: gatewayJSON, Protobuf: gatewayJSON} {
		layouts := []string{layout}
		if escape, ok := map[Kind]string{JSON: `\u00e9%03d`, CSV: `"""%03d"`, Logfmt: `"\"%03d"`}[kind]; ok {
			layouts = append(layouts, strings.Replace(layout, "shop.api%03d.get", escape, 1))
		}
		for _, layout := range layouts {
			s, d, batches := gateway(t, kind, layout)
			in, columns := batchOf(batches[0]...), newColumns(s)
			if allocations := testing.AllocsPerRun(5, func() { d.Decode(in, columns) }); allocations > 0 || len(d.decoded.Rows) != gatewayRows {
				t.Errorf("%s: %v allocations for %d rows", layout, allocations, len(d.decoded.Rows))
			}
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, bench := range []struct {
		name   string
		kind   Kind
		layout string
	}{
		{"JSON", JSON, gatewayJSON},
		{"JSONWithRepeatedKey", JSON, `{"ms":0,` + gatewayJSON[1:]}, // has no shape to learn
		{"CSV", CSV, gatewayCSV},
		{"QuotedCSV", CSV, strings.ReplaceAll(gatewayCSV, "%s", `"%s"`)},
		{"Avro", Avro, gatewayJSON},
		{"Protobuf", Protobuf, gatewayJSON},
		{"Logfmt", Logfmt, gatewayLogfmt},
		{"Regex", Regex, gatewayCSV},
	} {
		b.Run(bench.name, func(b *testing.B) {
			s, d, texts := gateway(b, bench.kind, bench.layout)
			var batches []*record.Batch
			for _, batch := range texts {
				batches = append(batches, batchOf(batch...))
			}
			columns := newColumns(s)
			for i := 0; b.Loop(); i++ {
				if got := d.Decode(batches[i%len(batches)], columns); len(got.Rows) != gatewayRows {
					b.Fatal(got.Failures[0].Err)
				}
			}
			reportPerRecord(b, gatewayRows)
		})
	}
}

// BenchmarkDebezium decodes updates of a table of six columns, as PostgreSQL's connector writes them.
func BenchmarkDebezium(b *testing.B) {
	const layout = `{"before":null,"after":{"id":%d,"customer":%d,"status":"paid","total":%q,"placed":"2025-03-01T02:55:39.159000Z","due":20160},` +
		`"source":{"version":"3.7.1.Final","connector":"postgresql","name":"shop","ts_ms":1798563859255,"snapshot":"false","db":"postgres",` +
		`"sequence":"[\"22281104\",\"22281104\"]","ts_us":1798563859255578,"ts_ns":1798563859255578000,"schema":"public","table":"orders",` +
		`"txId":878,"lsn":22281104,"xmin":null,"origin":null,"origin_lsn":null},"transaction":null,"op":"u","ts_ms":1798563860304,"ts_us":1798563860304101,"ts_ns":1798563860304101897}`
	columns := []string{"id:int64", "customer:int32", "status:string", "total:bytes:" + connectDecimal, "placed:string", "due:int32:io.debezium.time.Date"}
	schema := structOf("", structOf("before", slices.Clone(columns)...), structOf("after", columns...), structOf("source", slices.Repeat([]string{"lsn:int64"}, 16)...))
	for name, record := range map[string]func(i int) string{
		"WithSchema":    func(i int) string { return wrapped(schema, fmt.Sprintf(layout, i*7919, i%97, "AS2H")) },
		"WithoutSchema": func(i int) string { return fmt.Sprintf(layout, i*7919, i%97, "771.91") },
	} {
		b.Run(name, func(b *testing.B) {
			var records []string
			for i := range gatewayRows {
				records = append(records, record(i))
			}
			s := mustCompile(b, changing(Debezium, JSON, "id:int", "customer:int", "status:string", "total:decimal(2)", "placed:time", "due:date"))
			d, in, vectors := s.Decoder(), batchOf(records...), newColumns(s)
			b.ReportAllocs()
			for b.Loop() {
				if got := d.Decode(in, vectors); len(got.Rows) != gatewayRows {
					b.Fatal(got.Failures[0].Err)
				}
			}
			reportPerRecord(b, gatewayRows)
		})
	}
}

func BenchmarkCutFile(b *testing.B) {
	s, _, batches := gateway(b, JSON, gatewayJSON)
	const repeats = 64
	text := strings.Repeat(strings.Join(batches[0], "\n")+"\n", repeats)
	var in record.Batch
	for b.Loop() {
		f, err := s.OpenFile(strings.NewReader(text))
		if err != nil {
			b.Fatal(err)
		}
		for block, err := f.Next(); err == nil; block, err = f.Next() {
			for block.More() {
				block.Split(&in, gatewayRows)
			}
			block.Release()
		}
	}
	reportPerRecord(b, repeats*gatewayRows)
}

func BenchmarkRowWriter(b *testing.B) {
	s, d, batches := gateway(b, JSON, gatewayJSON)
	columns := newColumns(s)
	rows := d.Decode(batchOf(batches[0]...), columns).Rows
	columns = append(columns[:2], columns[7:]...)
	w := NewRowWriter([]string{"ts", "service", "bytes", "error", "ms"}, time.UTC)
	var buffer []byte
	for b.Loop() {
		for _, row := range rows {
			buffer = w.Append(buffer[:0], columns, row)
		}
	}
	reportPerRecord(b, len(rows))
}
