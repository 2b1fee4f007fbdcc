// Package sqltest makes random queries and inputs from a seed, and has DuckDB answer them.
package sqltest

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"time"
)

// queriesPerInput share their rows, which spares DuckDB most of the loading.
const queriesPerInput = 10

// maxNested is how many relations a query may have below its own. More would make joins too large.
const maxNested = 3

// A Case is one query and its input.
type Case struct {
	Seed uint64
	*Input
	Finite   bool     // the query may need the input to end
	Changing bool     // its sources may change, and have no event time
	Timed    bool     // the watermark alone makes all its rows certain
	Views    []string // that the query reads, named v0, v1 and so on
	SQL      string
	DuckDB   string // the same, with views and windows written out
}

// New returns the case of a seed.
func New(seed uint64) *Case {
	c := &Case{Seed: seed, Input: newInput(seed / queriesPerInput), Finite: seed%4 == 3, Timed: seed%4 < 2}
	c.SQL, c.Views = c.write(false)
	c.DuckDB, _ = c.write(true)
	return c
}

// A writer makes the same random choices for either dialect.
type writer struct {
	*Case
	*rand.Rand
	forDuckDB    bool
	nested       int
	shared       window // for the tables that are joined by window
	named, views []string
}

func (c *Case) write(forDuckDB bool) (sql string, views []string) {
	w := &writer{Case: c, Rand: rand.New(rand.NewPCG(c.Seed, 1)), forDuckDB: forDuckDB}
	w.shared, w.nested = w.window(), w.IntN(maxNested+1)
	switch {
	case c.Changing:
		sql = w.query("changing")
	case c.Finite:
		sql = w.query("finite")
	case c.Timed:
		sql = w.query("timed")
	default:
		sql = w.query(pick(w.Rand, "timed", "untimed", "last"))
	}
	return sql, w.views
}

// query writes a form of a rule, after the named queries that it needs.
func (w *writer) query(rule string) string {
	sql := w.expand(rule)
	if w.named != nil {
		sql = "with " + strings.Join(w.named, ", ") + " " + sql
	}
	return sql
}

//go:embed grammar.txt
var grammar string

var rules = sync.OnceValue(func() map[string][]string {
	all, name := map[string][]string{}, ""
	for line := range strings.Lines(grammar) {
		if form, isForm := strings.CutPrefix(line, "\t"); isForm {
			all[name] = append(all[name], strings.TrimSpace(form))
		} else {
			name = strings.TrimSpace(line)
		}
	}
	return all
})

var (
	innermostChoice = regexp.MustCompile(`\{[^{}]*}`)
	ruleName        = regexp.MustCompile(`[@$][a-z_]+`)
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (w *writer) expand(rule string) string {
	switch rule {
	case "in":
		return w.relation()
	case "clock":
		return interval(w.length())
	case "seconds":
		return fmt.Sprint(int(w.length().Seconds()))
	case "span":
		if w.Step >= time.Hour && w.IntN(3) == 0 {
			return pick(w.Rand, "interval '1 day'", "interval '24 hours'", "interval 2 day", "interval '1 month'")
		}
		if w.IntN(8) == 0 {
			return "(2 * " + interval(w.length()) + ")"
		}
		return interval(w.length())
	case "bucket":
		return w.bucket()
	case "windows":
		return w.windows(w.window())
	case "same_windows":
		return w.windows(w.shared)
	case "sessions":
		return w.sessions()
	}
	form, chosen := pick(w.Rand, rules()[rule]...), map[string]string{}
	for strings.Contains(form, "{") {
		form = innermostChoice.ReplaceAllStringFunc(form, func(choices string) string {
			return pick(w.Rand, strings.Split(choices[1:len(choices)-1], "|")...)
		})
	}
	return ruleName.ReplaceAllStringFunc(form, func(name string) string {
		if _, known := chosen[name]; !known || name[0] == '@' {
			chosen[name] = w.expand(name[1:])
		}
		return chosen[name]
	})
}

// relation writes a source, a subquery, or the name of a named query or a view.
func (w *writer) relation() string {
	if w.nested == 0 || w.IntN(4) == 0 {
		return w.expand("source")
	}
	w.nested--
	rule := "timed"
	if w.Finite {
		rule = pick(w.Rand, "timed", "any")
	}
	if w.Changing {
		rule = pick(w.Rand, "timed", "any", "reordered")
	}
	how := w.IntN(3)
	if how == 0 && !w.Finite && !w.forDuckDB {
		outer := w.named
		w.named = nil
		view := w.query(rule)
		w.views, w.named = append(w.views, view), outer
		return fmt.Sprint("v", len(w.views)-1)
	}
	sql := w.expand(rule)
	if how == 1 {
		return "(" + sql + ")"
	}
	name := fmt.Sprint("q", len(w.named))
	w.named = append(w.named, name+" as ("+sql+")")
	return name
}

func (w *writer) length() time.Duration {
	return w.Step * pick[time.Duration](w.Rand, 1, 2, 3, 5, 7, 12)
}

func interval(d time.Duration) string { return fmt.Sprintf("interval '%d seconds'", d/time.Second) }
