package expr

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/data/vec"
)

var update = flag.Bool("update", false, "rewrite docs/functions.md")

const manualHead = `# Functions

These are the functions of [expressions](expressions.md). Each gives DuckDB's value, apart from the
[differences](expressions.md#differences-from-duckdb). It gives null if an argument is null, unless its entry says otherwise.
A constant pattern, path, template or layout is checked when the job is loaded.

Functions of chance, such as ` + "`random` and `uuid`" + `, are refused: after a restart, a record must give the same result again.
For that reason a view's [` + "`now()`" + `](views.md#now) is event time, and not the clock.

<!-- Made from internal/lang/expr/*catalog*.go by: go test ./internal/lang/expr -run Manual -update -->
`

func aggregateSubject() subject {
	s := subject{title: "Aggregates", introduction: "[Aggregates](expressions.md#aggregates) says where they can be used, and what they do with nulls."}
	all := aggregateFunctions()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		d := declaration{name: name, function: function{parameters: all[name].parameters}, result: all[name].doc}
		for _, alias := range slices.Sorted(maps.Keys(aggregateSynonyms)) {
			if aggregateSynonyms[alias] == name {
				d.aliases = append(d.aliases, alias)
			}
		}
		s.functions = append(s.functions, d)
	}
	return s
}

func manual() string {
	var page strings.Builder
	page.WriteString(manualHead)
	for _, s := range append(subjects(), aggregateSubject()) {
		fmt.Fprintf(&page, "\n## %s\n\n", s.title)
		if s.introduction != "" {
			fmt.Fprintf(&page, "%s\n\n", s.introduction)
		}
		page.WriteString("| Function | Result | Other names |\n|---|---|---|\n")
		for _, d := range s.functions {
			aliases := ""
			if d.aliases != nil {
				aliases = "`" + strings.Join(d.aliases, "`, `") + "` "
			}
			fmt.Fprintf(&page, "| `%s(%s)` | %s | %s|\n", d.name, d.parameters, strings.ReplaceAll(d.result, "|", `\|`), aliases)
		}
	}
	return page.String()
}

func TestManualIsCurrent(t *testing.T) {
	const path = "../../../docs/functions.md"
	if *update {
		if err := os.WriteFile(path, []byte(manual()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if written, err := os.ReadFile(path); err != nil || string(written) != manual() {
		t.Errorf("docs/functions.md is not what the catalog says (%v); run this test with -update", err)
	}
}

func TestEachNameIsDeclaredOnce(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range append(subjects(), aggregateSubject()) {
		for _, d := range s.functions {
			for _, name := range append(d.aliases, d.name) {
				if seen[name] {
					t.Errorf("%s is declared twice", name)
				}
				seen[name] = true
			}
		}
	}
}

// Every function takes or refuses arguments of any type, constant or not, and computes them without a panic.
func TestFunctionsTakeOrRefuseAnyArguments(t *testing.T) {
	samples := []string{
		"null", "true", "1", "-9223372036854775808", "9223372036854775807", "-1e308", "1.5", "1::decimal(2)", "''", "'day'", "'[1]'::json",
		"epoch_ms(0)", "date '9999-12-31'", "date '0001-01-01' + interval '1h'", "interval '1 month'", "[1]", "[]", "['a', null]", "[true]", "encode('a')",
	}
	random := rand.New(rand.NewPCG(1, 2))
	scope := Scope{Fields: []Field{{Name: "p", Type: vec.Bool}}}
	batch := &vec.Batch{Rows: 2, Columns: []*vec.Vector{{}}}
	batch.Columns[0].Reset(vec.Bool, 2)
	batch.Columns[0].Ints[0] = 1
	try := func(text string) {
		defer func() {
			if cause := recover(); cause != nil {
				t.Errorf("%s: %v", text, cause)
			}
		}()
		e, errs := Compile(text, scope)
		if (e == nil) == (len(errs) == 0) {
			t.Errorf("%s gave %v and %v", text, e, errs)
		} else if e != nil {
			var failures vec.Failures
			if result := e.Evaluator().Eval(batch, vec.Selection{0, 1}, &failures); result.Type != e.Type() || len(failures) > 0 && !e.Fallible() {
				t.Errorf("%s is %s, gave %s and failed with %v", text, e.Type(), result.Type, failures)
			}
		}
	}
	sample := func() string {
		text := samples[random.IntN(len(samples))]
		return []string{text, "if(p, " + text + ", null)"}[random.IntN(2)]
	}
	for _, s := range subjects() {
		for _, d := range s.functions {
			for count := range 8 {
				for n := 0; takes(d.parameters, count) && n < []int{1, 30, 60}[min(count, 2)]; n++ {
					args := make([]string, count)
					for i := range args {
						args[i] = sample()
					}
					if !strings.Contains(d.parameters, "stop") || !strings.Contains(fmt.Sprint(args), "922") { // a long series is slow
						try(d.name + "(" + strings.Join(args, ", ") + ")")
					}
				}
			}
		}
	}
	for _, operator := range strings.Fields("+ - * / // % ^ & << -> ->> ~ || = < in glob") {
		for range 300 {
			try("(" + sample() + ") " + operator + " (" + sample() + ")")
		}
	}
	for _, typ := range strings.Fields("int tinyint float decimal varchar bool date timestamp interval json blob int[] json[] date[] varchar[]") {
		for _, text := range samples {
			try("cast(" + text + " as " + typ + ")")
			try("try_cast(if(p, " + text + ", null) as " + typ + ")")
		}
	}
}
