package archive

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/testkit/s3test"
)

func TestFoldersFollowTheZone(t *testing.T) {
	for partition, want := range map[string][]string{
		"hour":  {"date=1970-01-01/hour=05", "date=2025-02-28/hour=23", "date=2025-03-01/hour=00"},
		"day":   {"date=1970-01-01", "date=2025-02-28", "date=2025-03-01"},
		"month": {"month=1970-01", "month=2025-02", "month=2025-03"},
	} {
		s, err := newRunFiles(plan.ArchiveLayout{Partition: partition, Time: "a.b", Zone: "Asia/Kolkata"})
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range []string{`{"a.b":"2025-02-28T18:29:59.9Z"}`, `{"a.b":"2025-02-28T18:30:00Z"}`, `{"a.b":null}`} {
			s.add([]byte(row), time.Unix(0, 0))
		}
		if got := slices.Sorted(maps.Keys(s.folders)); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// asJSON reads a Parquet file as "weir local" does.
func asJSON(t *testing.T, file []byte, columns []string) (rows []string) {
	config := format.Config{Kind: format.Parquet, TimeField: -1, Zone: time.UTC}
	for _, name := range columns {
		config.Fields = append(config.Fields, format.Field{Name: name, Type: vec.String, Used: true})
	}
	spec, _ := format.Compile(config)
	opened, err := spec.OpenFile(bytes.NewReader(file))
	for err == nil {
		var block *format.Block
		if block, err = opened.Next(); err == nil {
			var batch record.Batch
			block.Split(&batch, 100)
			for _, value := range batch.Values {
				rows = append(rows, string(value))
			}
		}
	}
	if err != io.EOF {
		t.Fatal(err)
	}
	return rows
}

func TestParquet(t *testing.T) {
	out := &plan.Output{
		Node: "rows", Fields: []string{"z", "s", "f", "b", "d", "t", "l", "none"},
		Types: []vec.Type{vec.Int, vec.String, vec.Float, vec.Bool, vec.Decimal(2), vec.Time, vec.List(vec.Int), vec.Null},
	}
	fit := []string{
		`{"z":9223372036854775807,"s":"é\n\"","f":0.1,"b":true,"d":-92233720368547758.08,"t":"2025-03-01T10:00:00.123456Z","l":[1,null,3],"none":null}`,
		`{"z":null,"s":null,"f":null,"b":null,"d":null,"t":null,"l":null,"none":null}`,
		`{"z":0,"s":"","f":-2,"b":false,"d":0.05,"t":"1969-12-31T23:59:59Z","l":[],"none":null}`,
	}
	const nulls = `"f":null,"b":null,"d":null,"t":null,"l":null,"none":null`
	for _, c := range []struct{ rows, columns, want []string }{
		{fit, out.Fields, fit},
		{[]string{`{"s":"fits"}`, `{"z":1.5,"s":"x"}`, `{"gone":1}`, `oops`}, append(out.Fields, unfitColumn), []string{
			`{"z":null,"s":"fits",` + nulls + `,"_row":null}`,
			`{"z":null,"s":"x",` + nulls + `,"_row":"{\"z\":1.5,\"s\":\"x\"}"}`,
			`{"z":null,"s":null,` + nulls + `,"_row":"{\"gone\":1}"}`,
			`{"z":null,"s":null,` + nulls + `,"_row":"oops"}`,
		}},
	} {
		for _, compression := range []string{"zstd", "snappy", "gzip", "none"} {
			file, err := encodeParquet([]byte(strings.Join(c.rows, "\n")+"\n"), out, compression)
			if err != nil {
				t.Fatal(err)
			}
			if got := asJSON(t, file, c.columns); !slices.Equal(got, c.want) {
				t.Fatalf("%s: got\n%s\nwant\n%s", compression, strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
		}
	}
}

func TestParquetKeepsDatesAndJSON(t *testing.T) {
	out := &plan.Output{Node: "rows", Fields: []string{"d", "j", "i"}, Types: []vec.Type{vec.Date, vec.JSON, vec.Interval}}
	rows := []string{`{"d":"1969-12-31","j":{"a":[1]},"i":"1 day"}`, `{"d":null,"j":"x","i":null}`, `{"d":"2025-03-10","j":null,"i":null}`}
	file, err := encodeParquet([]byte(strings.Join(rows, "\n")), out, "none")
	if err != nil {
		t.Fatal(err)
	}
	if got := asJSON(t, file, out.Fields); !slices.Equal(got, rows) {
		t.Errorf("got %v", got)
	}
}

func TestFolderStore(t *testing.T) { testStore(t, folder(t.TempDir()+"/not/yet")) }

func TestBucketStore(t *testing.T) {
	b := s3test.New(t)
	b.Create()
	open := func(secret string) store {
		s, err := openBucket(S3Options{Endpoint: b.Endpoint, Credentials: func(context.Context) (string, string, string, error) {
			return s3test.KeyID, secret, "", nil
		}}, b.Name, "a b/é")
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	testStore(t, open(s3test.Secret))
	if err := open("not-the-secret").put(t.Context(), "file", []byte("x")); err == nil || strings.Contains(err.Error(), "not-the-secret") {
		t.Errorf("with a wrong secret: %v", err)
	}
}

func testStore(t *testing.T, s store) {
	ctx := t.Context()
	check := func(what string, ok bool, err error) {
		t.Helper()
		if err != nil || !ok {
			t.Fatalf("%s: %v", what, err)
		}
	}
	names, err := s.list(ctx, "d=1")
	check("listing nothing", len(names) == 0, err)
	for _, name := range []string{"d=1/b", "d=1/a", "d=10/c", "d=1/b"} {
		check("writing", true, s.put(ctx, name, []byte(name)))
	}
	names, err = s.list(ctx, "d=1")
	check("listing", slices.Equal(names, []string{"d=1/a", "d=1/b"}), err)
	data, err := s.get(ctx, "d=1/b")
	check("reading", string(data) == "d=1/b", err)
	exists, err := s.has(ctx, "d=1/a")
	check("finding", exists, err)
	for range 2 {
		check("removing", true, s.remove(ctx, "d=1/a"))
	}
	exists, err = s.has(ctx, "d=1/a")
	check("missing", !exists, err)
}
