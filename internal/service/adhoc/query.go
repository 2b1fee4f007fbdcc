// Package adhoc runs one SQL query without a job file: it finds the files and topics that the query names,
// guesses their sources, plans the query as a job's only output, and runs that job locally.
//
// Types come from a sample, so a later value may not fit. The run is then repeated with wider types. Where
// that cannot be done, the records are rejected and the query fails.
package adhoc

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/topology"
	"github.com/weir/weir/topology/build"
)

// Options are a query and its surroundings.
type Options struct {
	SQL        string
	JobPath    string   // of a job whose nodes the query may read
	JobText    []byte   // that job, if it is not to be read from its file
	OnlyNodes  bool     // the query may name no file
	Files      []string // [SOURCE=]FILE for the job's sources, or NAME=FILE without a job
	Extensions topology.Extensions
	Cluster    *Cluster
	Tuning     engine.Tuning

	Notef func(format string, args ...any)
}

// A Mistake is a fault of the query, the job or the arguments.
type Mistake struct{ error }

func (m Mistake) Unwrap() error { return m.error }

func mistakef(format string, args ...any) error { return Mistake{fmt.Errorf(format, args...)} }

// A Query has found and sampled its tables.
type Query struct {
	Options
	follows bool
	tree    *syntax.Query
	refs    references
	node    string // that has the result

	job      *plan.Job // as its file has it; nil without one
	jobText  []byte
	jobFiles map[string][]input.File // by source
	taken    []string                // the names of nodes
	tables   []*table                // that the query names, and whose sources are guessed
	declared []*table                // of the job's sources, as far as they have been needed

	output Output
	runs   int    // that were repeated
	meter  *meter // of the run at hand
}

// Open parses a query, and samples what it reads. A query that follows waits for a first record of each input.
func Open(ctx context.Context, o Options, follows bool) (_ *Query, err error) {
	q := &Query{Options: o, follows: follows, jobText: []byte("name: weir-sql\n"), jobFiles: map[string][]input.File{}}
	tree, fault := syntax.ParseQuery(o.SQL)
	if fault != nil {
		return nil, q.mistakeAt(fault.Offset, fault)
	}
	q.tree, q.refs = tree, referencesOf(tree)
	defer func() {
		if err != nil {
			q.Close()
		}
	}()
	if o.JobPath != "" {
		if err := q.loadJob(); err != nil {
			return nil, Mistake{err}
		}
	}
	if err := q.findTables(ctx); err != nil {
		return nil, err
	}
	q.node = q.claim("query")
	return q, nil
}

// Close deletes what was kept of pipes.
func (q *Query) Close() {
	for _, t := range slices.Concat(q.tables, q.declared) {
		t.close()
	}
}

func (q *Query) mistakeAt(offset int, err error) error {
	return Mistake{topology.NewQueryError(q.SQL, offset, err.Error())}
}

func (q *Query) loadJob() (err error) {
	if q.jobText = q.JobText; q.jobText == nil {
		if q.jobText, err = topology.ReadFile(q.JobPath); err != nil {
			return err
		}
	}
	job, err := q.Extensions.Parse(q.JobPath, q.jobText, os.LookupEnv)
	if err != nil {
		return err
	}
	q.job = job
	for _, n := range job.Nodes {
		q.taken = append(q.taken, n.Name)
	}
	files, err := input.Resolve(job, q.Files)
	for _, f := range files {
		q.jobFiles[f.Source.Name] = append(q.jobFiles[f.Source.Name], f)
	}
	return err
}

// claim returns a name that no other node has, in any letter case.
func (q *Query) claim(wanted string) string {
	if !build.IsNodeName(wanted) {
		wanted = "input"
	}
	name := wanted
	isTaken := func(other string) bool { return strings.EqualFold(name, strings.TrimPrefix(other, ".")) }
	for i := 2; slices.ContainsFunc(slices.Concat(q.taken, build.OwnSuffixes()), isTaken); i++ {
		name = fmt.Sprint(wanted, "_", i)
	}
	q.taken = append(q.taken, name)
	return name
}

// sources returns the entries that the query's tables have under a job's "sources".
func (q *Query) sources(timed bool) string {
	var text strings.Builder
	for _, t := range q.tables {
		text.WriteString(t.source(&q.refs, timed).Text(time.Now()))
	}
	return text.String()
}

func (q *Query) plan(sql string, finite, timed bool) (*plan.Job, error) {
	text := string(q.jobText)
	if len(q.tables) > 0 {
		text = addEntries(text, "sources", q.sources(timed))
	} else if q.JobPath == "" { // a job's rows take their event time from a source
		text = addEntries(text, "sources", "  nothing: {format: text}\n")
	}
	request := topology.Query{Node: q.node, SQL: sql, Finite: finite, Names: map[string]string{}}
	if q.follows && !finite && selectsAll(q.tree) {
		request.Whole = q.tree.Select.From.Name
	}
	for _, t := range q.tables {
		request.Names[t.written] = t.name
	}
	job, err := q.Extensions.ParseQuery(cmp.Or(q.JobPath, "job"), []byte(text), os.LookupEnv, request)
	if err != nil {
		return nil, Mistake{err}
	}
	return job, nil
}

// planEndless plans for input that never ends. The sources get an event time only if a result waits for it,
// because a record without that time is rejected.
func (q *Query) planEndless(sql string) (_ *plan.Job, timed bool, _ error) {
	job, err := q.plan(sql, false, true)
	if err == nil && !slices.ContainsFunc(job.Stages, waitsForTime) {
		if untimed, err := q.plan(sql, false, false); err == nil {
			return untimed, false, nil
		}
	}
	return job, true, err
}

// selectsAll reports whether a query is "select * from NAME" and no more.
func selectsAll(q *syntax.Query) bool {
	s := q.Select
	if s == nil || s.From == nil || len(s.Items) != 1 || s.Items[0].Expr.Kind != syntax.Star {
		return false
	}
	bare := &syntax.Query{Start: q.Start, Select: &syntax.Select{
		Items: []syntax.Item{{Expr: s.Items[0].Expr}}, From: &syntax.Table{Start: s.From.Start, End: s.From.End, Name: s.From.Name},
	}}
	return reflect.DeepEqual(q, bare)
}

func waitsForTime(s *plan.Stage) bool { return s.Operator() != nil && !s.Operator().Timing().Timeless }

func isStateless(job *plan.Job) bool {
	return !slices.ContainsFunc(job.Stages, func(s *plan.Stage) bool { return s.Operator() != nil })
}

// explainEndless says so if a query is refused only because its input would not end.
func (q *Query) explainEndless(err error, flag string) error {
	if _, finiteErr := q.plan(q.SQL, true, false); finiteErr != nil {
		return finiteErr
	}
	return mistakef("%w\nThe query works on input that ends, so it runs without %s.", err, flag)
}

// inputs returns what a job's sources read: the query's tables, and else the files given or the topics.
func (q *Query) inputs(ctx context.Context, job *plan.Job, m *meter) (in engine.Inputs, _ error) {
	for _, source := range job.Feedable() {
		t, err := q.tableOf(ctx, source)
		if err != nil {
			return in, err
		}
		t.addTo(ctx, &in, source, m)
	}
	in.Cluster = q.Cluster.connected
	return in, nil
}

// tableOf returns a source's input. That of a job's source is found once, so that every run reads the same.
func (q *Query) tableOf(ctx context.Context, source *plan.Source) (*table, error) {
	if t := q.tableNamed(source.Name); t != nil {
		return t, nil
	}
	t := &table{name: source.Name, files: q.jobFiles[source.Name]}
	switch {
	case t.files != nil, q.JobPath == "", len(q.refs.tables) == 0:
	case q.Cluster.Connect != nil:
		if source.Format.NeedsRegistry() && !q.Cluster.Registry.IsSet() {
			return nil, mistakef("%s needs a Schema Registry: %w", source.Name, registry.ErrNotSet)
		}
		var err error
		if t.topics, err = q.Cluster.open(ctx, source.Topic, q.job); err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
		for _, topic := range t.topics {
			for p, bounds := range topic.Bounds {
				if q.follows && source.StartLatest {
					topic.Bounds[p] = kafka.Bounds{Start: bounds.End, End: bounds.End}
				}
			}
		}
	case len(q.jobFiles) > 0:
		q.Notef("%s has no file, so it is empty", source.Name)
	default:
		return nil, mistakef("%s has no input: name its file, as in %[1]s=FILE, or set WEIR_BROKERS to read its topic", source.Name)
	}
	q.declared = append(q.declared, t)
	return t, nil
}

func (q *Query) tableNamed(name string) *table {
	for _, t := range slices.Concat(q.tables, q.declared) {
		if t.name == name {
			return t
		}
	}
	return nil
}
