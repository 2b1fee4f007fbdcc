package starter

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology"
)

// transcript collects rows and rejects.
type transcript struct{ bytes.Buffer }

func (t *transcript) Row(_ *plan.Output, value []byte) error {
	t.Write(value)
	return t.WriteByte('\n')
}

func (t *transcript) Reject(r record.Reject) error {
	_, err := t.WriteString("rejected: " + r.Error + "\n")
	return err
}

func jobFor(t *testing.T, sample string) string {
	t.Helper()
	guess, err := format.GuessFile(strings.NewReader(sample))
	if err != nil {
		t.Fatal(err)
	}
	return Job(guess, "data/Shop Orders 2026.csv", "", time.Now())
}

func run(t *testing.T, text, data string) string {
	t.Helper()
	job, err := topology.Parse("job.yaml", []byte(text), func(string) (string, bool) { return "", false })
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	var out transcript
	file := engine.File{Source: job.Sources[0], Name: "sample", Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(data)), nil }}
	if _, err := engine.RunLocal(t.Context(), job, []engine.File{file}, &out, engine.Tuning{}); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return out.String()
}

func encode(e encoding.Encoding, text string) string {
	encoded, _ := e.NewEncoder().String(text)
	return encoded
}

// sheet has | between its cells, and ¶ after its rows.
const sheet = "Order ID|Order Date|Région|Unit Price|Qty|Note¶001|13/01/2026 09:05|Süd|1234.50|2|\"a, \"\"b\"\"\nc\"¶" +
	"002|13/01/2026 10:00|Nord|5.00|NA|¶003|02/02/2026 11:30|Süd|7.25|1|=1+1¶"

func save(separator, lineBreak string) string {
	return strings.NewReplacer("|", separator, "¶", lineBreak).Replace(sheet)
}

func TestASheetInEveryForm(t *testing.T) {
	plain := save(",", "\n")
	job := jobFor(t, plain)
	want := run(t, job, plain)
	if !strings.Contains(want, `"région":"Süd","records":1,"total_unit_price":1234.50`) || strings.Count(want, `"records":1`) != 3 {
		t.Fatalf("%s\ngives\n%s", job, want)
	}
	// These need no change to the job.
	for name, file := range map[string]string{
		"UTF-8 with a mark": "\uFEFF" + save(",", "\r\n"),
		"semicolons":        save(";", "\r\n"),
		"a separator hint":  "sep=;\r\n" + save(";", "\r\n"),
		"Unicode text":      encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), save("\t", "\r\n")),
		"Macintosh":         save(",", "\r"),
		"titles and blanks": "Sales,,,,,\r\nExported,2026-03-01,,,,\r\n,,,,,\r\n" + save(",", "\r\n") + ",,,,,\r\n\r\n",
		"no last break":     strings.TrimSuffix(plain, "\n"),
	} {
		for _, job := range []string{job, jobFor(t, file)} {
			if got := run(t, job, file); got != want {
				t.Errorf("%s:\n%s\ngives\n%s", name, job, got)
			}
		}
	}
	for name, file := range map[string]string{
		"German":             encode(charmap.Windows1252, strings.NewReplacer("1234.50", "1.234,50", "5.00", "5,00", "7.25", "7,25").Replace(save(";", "\r\n"))),
		"bars":               save("|", "\n"),
		"UTF-16 and no mark": encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), plain),
	} {
		if got := run(t, jobFor(t, file), file); got != want {
			t.Errorf("%s:\n%s\ngives\n%s", name, jobFor(t, file), got)
		}
	}
}

func TestJobsRunAsTheyAre(t *testing.T) {
	fixture := func(name string) string {
		data, err := os.ReadFile("../../format/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for sample, parts := range map[string][]string{
		"1767225600,a,1.5\n1767225660,b,2\n":         {"column_1: {type: time, layout: unix}", "column_3: float", "window_end, column_2,"},
		",a,rank,end,a\n0,x,1,2.5,q\n1,y,2,3.5,r\n":  {"a_2: {type: string, from: 5}", "end_: {type: float, from: end}", "rank_2"},
		"date,n\n1/2/2026,\"1,234\"\n1/3/2026,5\n":   {`could also be "%d/%m/%Y"`, `thousands: ","`, `could also mean decimal_mark: ","`, "interval '1 day'"},
		"due,2019,phone\n2099-01-01,5,+4930123\n":    {"max_ahead:", `n2019: {type: int, from: ["2019"]}`, "phone: string"},
		"city,country\nOslo,NO\nBergen,NO\n":         {"city: string", "shop_orders:"},
		"Mar  1 10:00:00 web sshd[1]: hi\n":          {"pattern: syslog", "time: ts"},
		"2026-01-01T10:00:00Z INFO main: started\n":  {"format: regex", "time: ts", "by_level:"},
		"one line\nand, another\nof prose\n":         {"format: text", "Check this: no format fits"},
		"at=1767225600000 msg=\"a b\" http.code=200": {"format: logfmt", "layout: unix_ms", "from: http.code"},
		"{}\n": {"format: json"},
		`[{"@timestamp": "2026-03-01T10:00:00Z", "a.b": 1, "o": null, "${X}": {"null": [1.5]}, "zip": "123"}, {"@timestamp": "2026-03-01T10:00:00Z", "o": {"userId": true}}]`: {
			`from: "@timestamp"`, `from: ["a.b"]`, "type: list(float)", "zip: string", "o_user_id: {type: bool, from: o.userId}"},
		`::1 - - [01/Mar/2026:10:00:00 +0100] "GET / HTTP/1.1" 200 5`: {"pattern: nginx", "by_status:"},
		encode(simplifiedchinese.GBK, "时间,城市\n2026-01-01,北京\n"):       {"encoding: gbk", "time: 时间"},
		fixture("orders.parquet"):     {"format: parquet", "price: decimal(2)", "big: string"},
		fixture("orders-snappy.avro"): {"format: avro", "time: placed_at", "tags: list(string)"},
	} {
		job := jobFor(t, sample)
		for _, part := range parts {
			if !strings.Contains(job, part) {
				t.Errorf("no %q in\n%s", part, job)
			}
		}
		if rows := run(t, job, sample); !strings.Contains(rows, `"records":`) || strings.Contains(rows, "rejected") {
			t.Errorf("%s\ngives\n%s", job, rows)
		}
	}
}

func TestWhatIsNoSample(t *testing.T) {
	for _, sample := range []string{"", "\n \n", "\x7FELF\x02\x00\x00\x01\n"} {
		if _, err := format.GuessFile(strings.NewReader(sample)); err == nil {
			t.Errorf("%q was taken", sample)
		}
	}
}
