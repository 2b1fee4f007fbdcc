package orc

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"flag"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

var folder = flag.String("files", "testdata", "the folder in which regenerate.py has been run")

func files(t testing.TB) map[string][]byte {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(*folder, "*.orc"))
	if len(paths) == 0 {
		t.Fatal("no files")
	}
	all := map[string][]byte{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all[strings.TrimSuffix(filepath.Base(path), ".orc")] = data
	}
	return all
}

// readAll stops after about limit bytes.
func readAll(data []byte, limit int) (rows []byte, _ error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	for i, name := range f.Columns() {
		if err := f.Choose(i, name); err != nil {
			return nil, err
		}
	}
	for before := -1; len(rows) > before && len(rows) < limit && err == nil; {
		before = len(rows)
		rows, err = f.AppendRows(rows, len(rows)+1000)
	}
	return rows, err
}

// The java files are from ORC 2.1.2's Java writer, in two zones, with dates back to the year 1. regenerate.py makes the others.
func TestFilesOfOtherWriters(t *testing.T) {
	for name, data := range files(t) {
		t.Run(name, func(t *testing.T) {
			rowsName, _, _ := strings.Cut(name, "-")
			packed, err := os.ReadFile(filepath.Join(*folder, rowsName+".jsonl.gz"))
			if err != nil {
				t.Fatal(err)
			}
			unpacker, err := gzip.NewReader(bytes.NewReader(packed))
			if err != nil {
				t.Fatal(err)
			}
			want, _ := io.ReadAll(unpacker)
			got, err := readAll(data, 1<<30)
			if err != nil || !Starts(string(data[:min(len(data), 4096)])) {
				t.Fatalf("not read as ORC: %v", err)
			}
			gotRows, wantRows := bytes.Split(got, []byte("\n")), bytes.Split(want, []byte("\n"))
			for i := range min(len(gotRows), len(wantRows)) {
				if !bytes.Equal(gotRows[i], wantRows[i]) {
					t.Fatalf("row %d:\n got %s\nwant %s", i+1, gotRows[i], wantRows[i])
				}
			}
			if len(gotRows) != len(wantRows) {
				t.Errorf("got %d rows, want %d", len(gotRows), len(wantRows))
			}
			if _, err := readAll(data[:len(data)-5], 1<<30); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("without its end: %v", err)
			}
		})
	}
}

// The runs are the examples of the specification.
func TestRuns(t *testing.T) {
	for text, want := range map[string][]int64{
		"0a2710":               {10000, 10000, 10000, 10000, 10000},
		"5e035ca1ab1edeadbeef": {23713, 43806, 57005, 48879},
		"c609020222424246":     {2, 3, 5, 7, 11, 13, 17, 19, 23, 29},
		"8e132b2107d01e00147028323c46505a646e78828c96a0aab4befce8": {
			2030, 2000, 2020, 1000000, 2040, 2050, 2060, 2070, 2080, 2090, 2100, 2110, 2120, 2130, 2140, 2150, 2160, 2170, 2180, 2190,
		},
	} {
		data, _ := hex.DecodeString(text)
		s := &source{reader: bytes.NewReader(data), size: uint64(len(data))}
		r := intRuns{in: s.open(span{0, s.size}), isV2: true}
		if r.next(); s.err != nil || !slices.Equal(r.run, want) {
			t.Errorf("%s: got %v, %v; want %v", text, r.run, s.err, want)
		}
	}
}

func TestJulianDays(t *testing.T) {
	f := File{footer: footer{isJulian: true}}
	for days, want := range map[int64]string{-719164: "0001-01-01", -141428: "1582-10-04", -141427: "1582-10-15", 0: "1970-01-01"} {
		if got := time.Unix(f.gregorian(days)*24*60*60, 0).UTC().Format(time.DateOnly); got != want {
			t.Errorf("day %d is %s, want %s", days, got, want)
		}
	}
}

// A damaged file gives JSON or an error, and no crash. As the files are large, the fuzzer patches them.
func FuzzDamagedFiles(f *testing.F) {
	all := files(f)
	names := slices.Sorted(maps.Keys(all))
	for i := range names {
		f.Add(uint8(i), uint16(900), []byte{0xFF}, uint16(30), []byte{1})
		f.Add(uint8(i), uint16(2000), []byte{0x80, 0xFF, 0xFF}, uint16(0), []byte{})
	}
	f.Fuzz(func(t *testing.T, choice uint8, fromStart uint16, first []byte, fromEnd uint16, second []byte) {
		data := slices.Clone(all[names[int(choice)%len(names)]])
		copy(data[int(fromStart)%len(data):], first)
		copy(data[len(data)-int(fromEnd)%len(data):], second)
		rows, _ := readAll(data, 1<<20)
		for row := range bytes.Lines(rows) {
			if !json.Valid(row) {
				t.Fatalf("%q is not JSON", row)
			}
		}
	})
}
