package format

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/vec"
)

// Topics are compacted by these bytes, so this text must never be changed to make the test pass.
func TestRowBytesAreFixed(t *testing.T) {
	columns := []*vec.Vector{
		{Type: vec.Time, Ints: []int64{0, 0, 1_500_000_000}},
		{Type: vec.String, Strings: []string{"<é>\u2028", "\"\\\n\x01", ""}},
		{Type: vec.Float, Floats: []float64{math.Copysign(0, -1), 1e-7, 1e21}},
		{Type: vec.Int, Ints: []int64{math.MinInt64, 0, 7}, Nulls: []bool{false, true, false}},
		{Type: vec.Bool, Ints: []int64{1, 0, 1}},
		{Type: vec.Null},
	}
	w := NewRowWriter([]string{"t", `"s"`, "f", "n", "b", "x"}, time.FixedZone("", 8*3600))
	for row, want := range []string{
		`{"t":"1970-01-01T08:00:00+08:00","\"s\"":"<é>` + "\u2028" + `","f":0,"n":-9223372036854775808,"b":true,"x":null}`,
		`{"t":"1970-01-01T08:00:00+08:00","\"s\"":"\"\\\n\u0001","f":1e-7,"n":null,"b":false,"x":null}`,
		`{"t":"1970-01-01T08:00:01.5+08:00","\"s\"":"","f":1e+21,"n":7,"b":true,"x":null}`,
	} {
		if got := string(w.Append(nil, columns, int32(row))); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
	if got := string(NewRowWriter(nil, time.UTC).Append(nil, nil, 0)); got != "{}" {
		t.Errorf("got %s", got)
	}
}

func FuzzRowWriter(f *testing.F) {
	f.Add("plain text of several words, then \"é\"\t\b\f\r\x0b\x7f", 0.1, int64(1767225600123456789))
	f.Add("", -1.5e-9, int64(math.MinInt64))
	w := NewRowWriter([]string{"S", "F", "N", "T"}, time.UTC)
	f.Fuzz(func(t *testing.T, s string, float float64, n int64) {
		// encoding/json also escapes the two line separators, and keeps the sign of zero.
		s = strings.NewReplacer("\u2028", "", "\u2029", "").Replace(strings.ToValidUTF8(s, ""))
		if math.IsNaN(float) || math.IsInf(float, 0) || float == 0 {
			float = 0
		}
		var want bytes.Buffer
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(struct {
			S string
			F float64
			N int64
			T time.Time
		}{s, float, n, time.Unix(0, n).UTC()}); err != nil {
			t.Fatal(err)
		}
		got := w.Append(nil, []*vec.Vector{
			{Type: vec.String, Strings: []string{s}}, {Type: vec.Float, Floats: []float64{float}},
			{Type: vec.Int, Ints: []int64{n}}, {Type: vec.Time, Ints: []int64{n}},
		}, 0)
		if string(got)+"\n" != want.String() {
			t.Fatalf("\n got %s\nwant %s", got, &want)
		}
	})
}
