package format

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/registry"
)

func TestAvroOutputIsWhatConfluentWrites(t *testing.T) {
	c := loadConfluent(t)
	s := mustCompile(t, source(JSON, "at:time", "n:int", "f:float", "s:string", "b:bool", "d:list(decimal(2))"))
	var names []string
	var types []vec.Type
	for _, f := range s.Fields {
		names, types = append(names, f.Name), append(types, f.Type)
	}
	text, err := AvroSchema("my-job", "totals", names, types)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := NewAvroRowReader(text, names, types, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	for name, row := range map[string]string{
		"output full": `{"at":"` + placedAt + `","n":-9223372036854775808,"f":0.1,"s":"Zoë","b":true,"d":[null,0.00,1.27,1.28,-0.01,-1.29,92233720368547758.07]}`,
		"output bare": `{"at":null,"n":null,"f":null,"s":null,"b":null,"d":[]}`,
	} {
		id, _, _ := registry.CutHeader(c.records[name])
		if theirs, err := c.client.Schema("", id, time.Now()); err != nil || strings.ReplaceAll(theirs.Text, " ", "") != text {
			t.Errorf("the schema is %s, want %v, %v", text, theirs, err)
		}
		columns := newColumns(s)
		s.Decoder().Decode(batchOf(row), columns)
		got := AppendAvro(registry.AppendHeader(nil, id), columns, 0)
		if string(got) != c.records[name] {
			t.Errorf("%s:\n got %x\nwant %x", name, got, c.records[name])
		}
		if back, ok := reader.AppendJSON(nil, got); !ok || string(back) != row {
			t.Errorf("%s is read back as %s", name, back)
		}
	}
}

func TestAvroKeepsDatesAndJSON(t *testing.T) {
	const row = `{"d":"2025-03-10","j":{"a":[1,"x"]},"l":["x",{}]}`
	s := mustCompile(t, source(JSON, "d:date", "j:json", "l:list(json)"))
	names, types := []string{"d", "j", "l"}, []vec.Type{vec.Date, vec.JSON, vec.List(vec.JSON)}
	text, _ := AvroSchema("job", "node", names, types)
	reader, err := NewAvroRowReader(text, names, types, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	columns := newColumns(s)
	s.Decoder().Decode(batchOf(row), columns)
	if back, _ := reader.AppendJSON(nil, AppendAvro(registry.AppendHeader(nil, 1), columns, 0)); string(back) != row {
		t.Errorf("read back as %s", back)
	}
}
