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

var otherSetups = []setup{
	{name: "three shards", shards: 3}, {name: "tiny budgets", shards: 1, tiny: true}, {name: "tiny budgets on three shards", shards: 3, tiny: true},
	{name: "resharded", shards: 2, resharded: true},
}

// A scenario is a txtar file in testdata. It starts with what it shows, in plain words, and has these files:
//
//	job.yaml    the job, and under other names its edits. One without `sources:` gets those of the constant source.
//	script      a command on each line, each followed by its output in lines that start with "> ".
//
// `go test ./processors -run Scenarios/NAME -update` rewrites the output, which is then to be read with care.
//
//	read P ROW...         Send rows from partition P, which is 0 or 1, or as other/0 one of another source.
//	                      Quote a row that has spaces. ROW*3 repeats it, {1..50} in it counts, and a{x9} is nine a's.
//	both SECONDS          Send a row without values from both partitions, so that event time moves on.
//	table NAME ROW...     Add rows to a lookup table.
//	idle P DURATION       Announce that a partition has been silent for so long.
//	drain final|SECONDS   End all partitions, and close everything, or what is over by then.
//	rebalance             Start another round of the group.
//	commit BYTES          Consume the shuffle and seal once, with that budget.
//	settle [sorted]       Commit until nothing is left to do, and print all that was written since the last time.
//	settle counted        Print instead how often each row has been written, and how many records were rejected.
//	keys                  Print how many keys are stored.
//	restart [FILE] [cache=BYTES] [batch=BYTES]
//	                      Keep only what is stored or in the shuffle. Go on with that job, that size of cache,
//	                      and batches that yield once they have made that much.
//	once REASON           Do not run the scenario in the other setups.
//
// Each scenario also runs on three shards, with tiny budgets and a restart after every commit, and resharded. At each
// settle, these must have written the same rows, ended on the same updates, and rejected as many records.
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
		if slices.Contains(args, "counted") {
			output = p.outcome()
		}
	case "keys":
		fmt.Fprintln(&p.outcomes, "any keys:", p.groups() > 0)
		return []string{strconv.Itoa(p.groups())}
	case "restart":
		job := p.job
		for _, arg := range args {
			if size, ok := strings.CutPrefix(arg, "cache="); ok {
				p.cache = int64(p.number(size))
			} else if size, ok := strings.CutPrefix(arg, "batch="); ok {
				p.batchBytes = p.number(size)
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
	repeated  = regexp.MustCompile(`^(.*)\*(\d+)$`)
	stretched = regexp.MustCompile(`(.)\{x(\d+)}`)
	counted   = regexp.MustCompile(`\{(\d+)\.\.(\d+)}`)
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
		if m := stretched.FindStringSubmatch(row); m != nil {
			row = strings.Replace(row, m[0], strings.Repeat(m[1], p.number(m[2])), 1)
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
