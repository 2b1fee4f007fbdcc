package format

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/avro"
	"github.com/weir/weir/internal/format/connect"
	"github.com/weir/weir/internal/format/jsontext"
)

const (
	// SampleRecords and SampleBytes are the most that a guess looks at.
	SampleRecords = 50_000
	SampleBytes   = 16 << 20

	maxGuessed = 200 // fields

	// MaxGroups is the most values that a column may have for a first report to group by it.
	MaxGroups = 200
)

// A Guess is what the start of a file suggests about its source.
type Guess struct {
	Config  // without fields
	Columns []*GuessedColumn
	Records int
	Doubts  []string // what the sample does not settle
	Whole   bool     // the sample is all of the input

	schemas    []*connect.Type // that came with its rows
	isDebezium bool
	deleted    []gjson.Result // the rows in Debezium's deletes
}

// A GuessedColumn is a field under the name that the file gives it, with what the sample holds of it.
type GuessedColumn struct {
	Field
	IsKey            bool // of a source that changes
	Filled, Distinct int
	Least, Greatest  int64         // of a time
	Far              int           // the times that cannot be event times, such as those in the year 9999, which Least and Greatest leave out
	Disorder         time.Duration // the most that a time is behind one before it

	spellings  spellings
	misfit     string   // a text that is no time, among times
	texts      []string // that are not null; of a list, its items
	isDeclared bool     // its type is a schema's
	isQuoted   bool     // in JSON
	isList     bool
	isNested   bool // its lists hold objects or lists
	isMixed    bool // it holds objects, or lists and other values
}

// GuessFile works out a source from the start of a file.
func GuessFile(r io.Reader) (*Guess, error) {
	g := &Guess{Config: Config{Kind: JSON, TimeField: -1}}
	lines, err := g.sample(r)
	if err != nil {
		return nil, err
	}
	g, err = g.read(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "```") })) // a code fence, copied along
	if err == nil && g.isDebezium {
		g.guessKey(nil)
	}
	return g, err
}

// ErrNoRecord is the error of a guess from an empty input.
var ErrNoRecord = errors.New("it holds no record")

func (g *Guess) read(lines []string) (*Guess, error) {
	records := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return trimSpace(line) == "" })
	if g.Records = len(records); g.Records == 0 {
		return nil, ErrNoRecord
	}
	values := jsonValues(records)
	switch objects := jsonObjects(values); {
	case 2*len(objects) >= len(values):
		g.Records = len(objects)
		g.doubtOthers(len(values) - count(values, func(text string) bool { return text == "null" }))
		g.readObjects(objects)
	case isBinary(records):
		return nil, errors.New("it is neither text, nor an Avro, Parquet or ORC file")
	case g.tryPreset("nginx", records), g.tryPreset("syslog", records):
		return g, nil
	case g.tryLogfmt(records), g.tryLog(records, sureLogShapes...):
	case most(count(records, commaFractions.MatchString), len(records)) && g.tryLog(records, levelless):
	case g.tryCSV(lines), g.tryLog(records, levelless):
	default:
		g.Kind, g.Columns = Text, nil
		g.doubt("no format fits, so each line is read as one text, starting with %s", quote(records[0]))
	}
	g.Columns = g.Columns[:min(len(g.Columns), maxGuessed)]
	g.guessTypes()
	return g, nil
}

// jsonValues takes apart the lines that hold several, as a source does.
func jsonValues(lines []string) (values []string) {
	rows := jsonRows{opensList: new(Spec).opensMessageList}
	for _, line := range lines {
		line = trimMessage(line)
		if first := peek(line, skipSpace(line, 0)); first != '{' && first != '[' || !rows.start(line) {
			values = append(values, line)
			continue
		}
		for more := true; more; {
			line, more = rows.next()
			values = append(values, line)
		}
	}
	return values
}

func jsonObjects(records []string) (objects []string) {
	for _, text := range records {
		if peek(text, skipSpace(text, 0)) != '{' {
			continue
		}
		if text = jsontext.NullNonFinite(text); gjson.Valid(text) {
			objects = append(objects, text)
		}
	}
	return objects
}

// isBinary allows for the odd control character, and for the NULs that pad a fixed-width export.
func isBinary(records []string) bool {
	size, nuls, controls := 0, 0, 0
	for _, text := range records {
		size, nuls = size+len(text), nuls+strings.Count(text, "\x00")
		controls += count(vec.AsBytes(text), func(c byte) bool { return c > 0 && c < ' ' && strings.IndexByte("\t\n\f\r\x1B", c) < 0 })
	}
	return nuls > 0 && (50*controls > size || 3*nuls > size)
}

func count[T any](items []T, test func(T) bool) (n int) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}

// sample returns the first lines or JSON values, in UTF-8. The rows of a binary file come as JSON.
func (g *Guess) sample(r io.Reader) (lines []string, _ error) {
	buffered := bufio.NewReader(r)
	head, err := peekHead(buffered)
	if err != nil {
		return nil, err
	}
	if len(head) > 1 && (head[0] == 0) != (head[1] == 0) {
		g.Encoding = map[bool]string{true: "utf-16be", false: "utf-16le"}[head[0] == 0]
	}
	spec, _ := Compile(g.Config) // without fields nothing can be wrong
	if strings.HasPrefix(head, avro.Magic) {
		g.Kind = Avro
	} else if kind := ColumnarKind(head); kind != "" {
		g.Kind = kind
	}
	if direct, ok := r.(RandomAccess); ok && g.Kind.IsColumnar() {
		r = io.NewSectionReader(direct, 0, direct.Size())
	} else {
		r = buffered
	}
	file, err := spec.OpenFile(r)
	var batch record.Batch
	for size := 0; err == nil && size < SampleBytes && len(lines) < SampleRecords; {
		var block *Block
		if block, err = file.Next(); err == nil {
			block.Split(&batch, SampleRecords-len(lines))
			for _, value := range batch.Values {
				lines, size = append(lines, vec.AsString(value)), size+len(value)
			}
		}
	}
	if g.Whole = errors.Is(err, io.EOF); err != nil && !g.Whole {
		return nil, err
	}
	if file != nil && file.logical != nil {
		g.schemas = []*connect.Type{file.logical}
	}
	if g.Kind == JSON {
		g.guessEncoding(lines)
	}
	return lines, nil
}

// guessEncoding converts lines that are not UTF-8. Western text has lone bytes beyond ASCII, and Chinese has runs of them.
func (g *Guess) guessEncoding(lines []string) {
	invalid := count(lines, func(line string) bool { return !utf8.ValidString(line) })
	beyondASCII := count(lines, func(line string) bool {
		return strings.ContainsFunc(line, func(r rune) bool { return r >= utf8.RuneSelf })
	})
	if 2*invalid <= beyondASCII {
		return
	}
	lone, inRuns := 0, 0
	for _, line := range lines {
		for i := range len(line) {
			if line[i] >= utf8.RuneSelf && max(peek(line, i-1), peek(line, i+1)) >= utf8.RuneSelf {
				inRuns++
			} else if line[i] >= utf8.RuneSelf {
				lone++
			}
		}
	}
	if g.Encoding = "windows-1252"; inRuns > 4*lone {
		g.Encoding = "gbk"
	}
	g.doubt("the text is not UTF-8, and encoding: %s is a guess", g.Encoding)
	spec, _ := Compile(g.Config)
	decoder := spec.charset.decoder()
	for i, line := range lines {
		lines[i] = strings.Clone(decoder.convert(vec.AsBytes(line)))
	}
}
