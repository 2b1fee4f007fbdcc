package processors_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

var update = flag.Bool("update", false, "rewrite the output in the scenarios")

var otherSetups = []setup{{"three shards", 3, false}, {"tiny budgets", 1, true}, {"tiny budgets on three shards", 3, true}}

func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scenarios: ", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) { runScenario(t, path) })
	}
}

func runScenario(t *testing.T, path string) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	first := play(t, archive, setup{shards: 1})
	script := fileOf(t, archive, "script")
	if *update {
		script.Data = first.transcript.Bytes()
		first.check(os.WriteFile(path, txtar.Format(archive), 0o644))
	} else if differences := diff.Diff("want", script.Data, "got", first.transcript.Bytes()); differences != nil {
		t.Fatalf("%s", differences)
	}
	if first.once {
		return
	}
	for _, how := range otherSetups {
		t.Run(how.name, func(t *testing.T) {
			if differences := diff.Diff("one shard", first.outcomes.Bytes(), how.name, play(t, archive, how).outcomes.Bytes()); differences != nil {
				t.Errorf("%s", differences)
			}
		})
	}
}

func fileOf(t testing.TB, archive *txtar.Archive, name string) *txtar.File {
	i := slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == name })
	if i < 0 {
		t.Fatalf("the scenario has no file %s", name)
	}
	return &archive.Files[i]
}

// A player runs a script on a rig.
type player struct {
	*rig
	archive              *txtar.Archive
	transcript, outcomes bytes.Buffer
	drains               uint64
	once                 bool
}

// word matches a quoted or a bare argument.
var word = regexp.MustCompile(`"(?:[^"\\]|\\.)*"\S*|\S+`)

func play(t *testing.T, archive *txtar.Archive, how setup) *player {
	p := &player{rig: openRig(t, how, jobOf(t, archive, "job.yaml")), archive: archive}
	for line := range strings.Lines(string(fileOf(t, archive, "script").Data)) {
		if strings.HasPrefix(line, ">") {
			continue
		}
		p.transcript.WriteString(line)
		command, _, _ := strings.Cut(" "+line, " #")
		if words := word.FindAllString(command, -1); len(words) > 0 {
			for _, output := range p.do(words[0], words[1:]) {
				fmt.Fprintln(&p.transcript, ">", output)
			}
		}
	}
	return p
}

func jobOf(t testing.TB, archive *txtar.Archive, name string) *plan.Job {
	text := string(fileOf(t, archive, name).Data)
	if !strings.Contains(text, "sources:") {
		text = source + text
	}
	return parse(t, text)
}

func (p *player) do(command string, args []string) (output []string) {
	p.reading = 0
	switch command {
	case "read":
		p.read(p.partition(args[0]), p.rows(args[1:])...)
	case "both":
		p.both(p.number(args[0]))
	case "table":
		i := slices.IndexFunc(p.job.Tables, func(t *plan.Table) bool { return t.Name == args[0] })
		var results record.Results
		p.tables[i].Add(plan.Feed{Source: p.job.Tables[i].Source, Format: p.job.Tables[i].Format}, p.batch(0, p.rows(args[1:])), &results)
		p.note(&results)
	case "idle":
		silence, err := time.ParseDuration(args[1])
		p.check(err)
		p.idle(p.partition(args[0]), silence)
	case "drain":
		until := int64(shuffle.Forever)
		if args[0] != "final" {
			until = int64(p.number(args[0])) * int64(time.Second)
		}
		p.drains++
		p.drainUntil(p.drains, until)
	case "rebalance":
		p.round++
	case "commit":
		p.commit(p.number(args[0]))
	case "settle":
		p.settle(ample)
		if slices.Contains(args, "sorted") {
			slices.Sort(p.written)
		}
		fmt.Fprintf(&p.outcomes, "settle\n%s\n", strings.Join(p.outcome(), "\n"))
		output, p.written = p.written, nil
	case "keys":
		fmt.Fprintln(&p.outcomes, "any keys:", p.groups() > 0)
		return []string{strconv.Itoa(p.groups())}
	case "restart":
		job := p.job
		for _, arg := range args {
			if size, ok := strings.CutPrefix(arg, "cache="); ok {
				p.cache = int64(p.number(size))
			} else {
				job = jobOf(p, p.archive, arg)
			}
		}
		p.restartAs(job)
	case "once":
		p.once = true
	default:
		p.Fatalf("%q is no command", command)
	}
	return output
}

func (p *player) number(text string) int {
	n, err := strconv.Atoi(text)
	p.check(err)
	return n
}

// partition reads "1" or "other/1", and turns to that source.
func (p *player) partition(text string) int32 {
	if name, number, named := strings.Cut(text, "/"); named {
		p.reading, text = slices.IndexFunc(p.job.Sources, func(s *plan.Source) bool { return s.Name == name }), number
	}
	return int32(p.number(text))
}

var (
	repeated = regexp.MustCompile(`^(.*)\*(\d+)$`)
	counted  = regexp.MustCompile(`\{(\d+)\.\.(\d+)}`)
)

func (p *player) rows(args []string) (rows []string) {
	for _, row := range args {
		times := 1
		if m := repeated.FindStringSubmatch(row); m != nil {
			row, times = m[1], p.number(m[2])
		}
		if unquoted, err := strconv.Unquote(row); err == nil {
			row = unquoted
		}
		m := counted.FindStringSubmatch(row)
		if m == nil {
			rows = append(rows, slices.Repeat([]string{row}, times)...)
			continue
		}
		for n := p.number(m[1]); n <= p.number(m[2]); n++ {
			rows = append(rows, slices.Repeat([]string{strings.ReplaceAll(row, m[0], strconv.Itoa(n))}, times)...)
		}
	}
	return rows
}
