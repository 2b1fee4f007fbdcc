package starter

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const sales = "ts;shop;qty;price\n2026-03-01 06:00:00;north;2;1250\n2026-03-01 12:00:00;south;-1;300\n2026-03-02 18:00:00;north;4;20000\n2026-03-04 06:00:00;south;3;45\n"

func TestOtherFormsGiveTheSameRows(t *testing.T) {
	job := jobFor(t, sales)
	want := run(t, job, sales)
	if strings.Contains(job, "Check this") || !strings.Contains(want, `"shop":"south","records":1,"total_price":300,"max_price":300,"avg_qty":-1`) {
		t.Fatalf("%s\ngives\n%s", job, want)
	}
	change := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sales) }
	var reversed, objects string
	for i, line := range slices.Collect(strings.Lines(sales)) {
		cells := strings.Split(strings.TrimSpace(line), ";")
		reversed += fmt.Sprintf("%s;%s;%s;%s\n", cells[3], cells[2], cells[1], cells[0])
		if i > 0 {
			objects += fmt.Sprintf(`{"price":%q,"qty":%q,"shop":%q,"ts":%q}`+"\n", cells[3], cells[2], cells[1], cells[0])
		}
	}
	for name, form := range map[string]struct{ file, doubt string }{
		"columns reversed":    {file: reversed},
		"quoted JSON numbers": {file: objects},
		"a footer":            {file: sales + "Total;;8;21595\n;;;\n"},
		"a German footer":     {file: sales + ";Summe:;;21.595,00 €"},
		"brackets":            {file: change(";-1;", ";(1);")},
		"full-width digits":   {file: change("1250", "１２５０")},
		"exponents":           {file: change("1250", "1.25E+3", "20000", "2E+4")},
		"a needless fraction": {file: change("1250", "1250.0", "20000", "20000.0")},
		"thousands commas":    {change("1250", "1,250", "20000", "20,000.0"), ""},
		"thousands points":    {change("1250", "1.250", "20000", "20.000"), `could also mean decimal_mark: "."`},
		"formatted Unix time": {file: change("2026-03-01 06:00:00", "1.772.344.800", "2026-03-01 12:00:00", "1.772.366.400", "2026-03-02 18:00:00", "1.772.474.400", "2026-03-04 06:00:00", "1.772.604.000")},
		"day numbers": {change("2026-03-01 06:00:00", "46082,25", "2026-03-01 12:00:00", "46082,5", "2026-03-02 18:00:00", "46083,75", "2026-03-04 06:00:00", "46085,25"),
			"a spreadsheet's dates"},
	} {
		job := jobFor(t, form.file)
		if got := run(t, job, form.file); got != want || !strings.Contains(job, form.doubt) || form.doubt == "" && strings.Contains(job, "Check this") {
			t.Errorf("%s:\n%s\ngives\n%s", name, job, got)
		}
	}
}

func TestWhatDoesNotFitIsNamed(t *testing.T) {
	for sample, parts := range map[string][]string{
		"k,n\na,1\na,#DIV/0!\na,5\n":               {`"#DIV/0!", which is read as null`, `"records":3,"avg_n":3,`},
		"k,n\na,1\na,#WERT!\na,inf\na,Err:502\n":   {`nulls: ["#WERT!", inf, "Err:502"]`, `"records":4,"avg_n":1,`},
		"k,n\na,1\na,about 2\na,5\n":               {`a record with "about 2" will be rejected`, `"records":2,"avg_n":3,`},
		"k,n\na,1 kg\na,2 kg\n":                    {`"n" is read as text, since "1 kg" is not a number`},
		"k,n\na,$1\na,$2\n":                        {`"n" has amounts such as "$1"`, "select k,"},
		"k,n\n,kg\na,1\na,3\n":                     {`",kg" seems to hold units`, `"records":2,"avg_n":2,`},
		"k,n\na,1.250\na,2.500\n":                  {`could also mean decimal_mark: "," and thousands: "."`, `"total_n":3.750`},
		"k,n\nOslo,1\noslo ,2\n":                   {`both "Oslo" and "oslo "`},
		"k,n\nShell,1\nBP,2\nTotal,7\n":            {`has "Total", and that row counts`, `"k":"Total","records":1`},
		"k,n\n1,a,5\n2,b,6\n":                      {"the header has 2 cells and the rows have 3"},
		"k,n\nNA,1\nDE,NA\nDE,2\n":                 {`"k" has the text "NA"`},
		"k,d\na,1. März 2026\na,2026-03-01 um 9\n": {"no known layout fits"},
		"```json\n{\"k\":\"a\"}\n// a note\n```\n": {"1 of 2 lines do not fit", "format: json"},
	} {
		job := jobFor(t, sample)
		all := job + run(t, job, sample)
		for _, part := range parts {
			if !strings.Contains(all, part) {
				t.Errorf("no %q in\n%s", part, all)
			}
		}
	}
}

func TestApplicationLogs(t *testing.T) {
	for _, line := range []string{
		"2024-03-01 10:00:00,123 LEVEL [main] com.shop.Cart - saved",
		"2024-03-01 10:00:00,123 - shop.cart - LEVEL - saved a, b",
		"[2024-03-01 10:00:00,123] LEVEL saved (kafka.log.Log)",
		"2024-03-01 11:00:00.123 +0100 | LEVEL | saved",
		"2024/03/01 10:00:00 [LEVEL] saved",
		"01 Mar 2024 10:00:00,123 [main] LEVEL saved",
		"01-Mar-2024 10:00:00.123 LEVEL [main] saved",
		"LEVEL  [main] 2024-03-01 10:00:00,123 Cart.java:12 - saved",
	} {
		at := func(level string) string { return strings.Replace(line, "LEVEL", level, 1) + "\n" }
		sample := at("INFO") + at("ERROR") + "java.io.IOException: full\n\tat a.B(B.java:1)\n\tat a.C(C.java:2)\n" + at("INFO")
		job := jobFor(t, sample)
		if rows := run(t, job, sample); !strings.Contains(rows, `"window_end":"2024-03-01T10:01:00Z","level":"INFO","records":2`) || !strings.Contains(job, "3 of 6 lines") {
			t.Errorf("%s\ngives\n%s", job, rows)
		}
	}
	for sample, format := range map[string]string{
		"2024-03-01 10:00:00,123 saved\n2024-03-01 10:00:01,456 sent\n":      "regex",
		"10:00:00,123 INFO saved\n10:00:01,456 WARN sent\n":                  "regex",
		"2024-03-01 10:00:00,INFO,saved\n2024-03-01 10:00:01,WARN,sent\n":    "csv",
		"2024-03-01 10:00:00,123,INFO\n2024-03-01 10:00:01,456,WARN\n":       "csv",
		"2024-03-01 10:00:00 +0100,INFO,1\n2024-03-01 10:00:01 +0100,WARN,2": "csv",
		"2024-03-01 10:00:00\tINFO\tsaved\n2024-03-01 10:00:01\tWARN\tsent":  "tsv",
	} {
		if job := jobFor(t, sample); !strings.Contains(job, "format: "+format) {
			t.Errorf("%q is not taken for %s:\n%s", sample, format, job)
		}
	}
}

func TestLatenessCoversTheSample(t *testing.T) {
	for behind, want := range map[string]string{"2026-03-09 11:59:55": "", "2026-03-09 11:59:01": "1m", "2026-03-09 11:00:00": "2h", "2026-03-01 12:00:00": "9d"} {
		sample := "ts,n\n2026-03-09 12:00:00,1\n" + behind + ",2\n2026-03-09 12:00:01,3\n"
		job := jobFor(t, sample)
		_, rest, _ := strings.Cut(job, "lateness: ")
		if got, _, _ := strings.Cut(rest, " "); got != want || strings.Contains(run(t, job, sample), "rejected") {
			t.Errorf("want lateness %q in\n%s", want, job)
		}
	}
}
