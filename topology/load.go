// Package topology turns a job file into a checked, typed plan.
//
// Checking goes on after a problem, so that one run finds them all. Whatever has been reported
// stays known as broken, and what depends on it is passed over in silence.
package topology

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a job means the same on a machine without a zone database

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

// Load reads the job file at path, as Parse does.
func Load(path string, lookupEnv func(string) (string, bool)) (*plan.Job, error) {
	return Extensions{}.Load(path, lookupEnv)
}

// Load reads a job file that may use the extensions.
func (e Extensions) Load(path string, lookupEnv func(string) (string, bool)) (*plan.Job, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return e.Parse(path, text, lookupEnv)
}

// ReadFile returns a job file's text, or enough of a huge one for Parse to refuse it.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the job: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, yamltree.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the job: %w", err)
	}
	return text, nil
}

// Parse checks the text of a job file, taking ${VAR} from lookupEnv, such as os.LookupEnv.
// The error's text lists all problems, each with fileName, line and column.
func Parse(fileName string, text []byte, lookupEnv func(string) (string, bool)) (*plan.Job, error) {
	return Extensions{}.Parse(fileName, text, lookupEnv)
}

// Parse checks the text of a job file that may use the extensions.
func (e Extensions) Parse(fileName string, text []byte, lookupEnv func(string) (string, bool)) (*plan.Job, error) {
	l, root := e.newLoader(fileName, text, lookupEnv)
	job := l.declareAll(root)
	if !job.valid {
		return nil, l.Err()
	}
	if job.get("streams") == nil && job.get("reports") == nil && job.get("views") == nil && job.get("alerts") == nil && !job.hasStrayKeys {
		l.Errorf(root, "the job has no views, streams or reports, so it would write nothing")
	}
	for _, n := range l.nodes {
		l.buildNode(n)
	}
	return l.finish()
}

// A loader builds one job. The job is whole only if the File has no problems.
type loader struct {
	*yamltree.File
	*build.Builder
	extensions Extensions
	folder     string // that the job's own files are relative to

	nodes     []*node // by kind, and then in the file's order
	named     map[string]*node
	nodesLost bool // a section could not be read, so an unknown node may be in it
}

func (e Extensions) newLoader(fileName string, text []byte, lookupEnv func(string) (string, bool)) (*loader, *value) {
	file, root := yamltree.Parse(fileName, text, lookupEnv)
	return &loader{File: file, extensions: e, Builder: build.New(), named: map[string]*node{}, folder: filepath.Dir(fileName)}, root
}

// declareAll reads the job's own keys, and makes its nodes known. It has reported why, if what it returns is not valid.
func (l *loader) declareAll(root *value) object {
	if root.Kind == yamltree.Empty {
		l.Errorf(root, "the job is empty; it needs a name, sources, and views, streams or reports")
		return object{}
	}
	job := l.object(withoutExtensions(root), root, "the job",
		keys{known: "name timezone sources tables streams reports views alerts"})
	if !job.valid {
		return job
	}
	l.loadName(l.required(job, "name"))
	l.loadZone(job.get("timezone"))

	l.declare(plan.SourceNode, l.required(job, "sources"))
	l.declare(plan.TableNode, job.get("tables"))
	l.declare(plan.StreamNode, job.get("streams"))
	l.declare(plan.ReportNode, job.get("reports"))
	l.declare(plan.ViewNode, job.get("views"))
	l.declare(plan.AlertNode, job.get("alerts"))
	return job
}

// finish makes the job of the nodes, which have all been built.
func (l *loader) finish() (*plan.Job, error) {
	l.planOutputs()
	used := l.Prune()
	for _, n := range l.nodes {
		if n.table != nil {
			used.Fields(n.rows.Stage, slices.Concat(n.table.Key, n.table.Fields))
		}
		if s := n.source; s != nil {
			stage := cmp.Or(s.Stage, n.rows.Stage) // a table's source has none
			for slot := range s.config.Fields {
				s.config.Fields[slot].Used = used.Has(stage, slot) || slot == s.config.TimeField || slices.Contains(s.config.TimeInputs, slot)
			}
			s.config.Forwarded = s.Stage != nil && l.isOnlyForwarded(s.Source)
			l.compileFormat(s)
		}
		if n.twin != nil && l.Err() == nil {
			l.finishTwin(n)
		}
	}
	if err := l.Err(); err != nil {
		return nil, err
	}
	return l.Finish(), nil
}

// withoutExtensions drops the keys that start with x-, which are there to hold anchors.
func withoutExtensions(root *value) *value {
	rest := *root
	rest.Entries = nil
	for _, e := range root.Entries {
		if !strings.HasPrefix(e.Key.Text, "x-") {
			rest.Entries = append(rest.Entries, e)
		}
	}
	return &rest
}

func (l *loader) loadName(v *value) {
	name, ok := l.text(v, "name")
	if !ok {
		return
	}
	if fault := l.SetName(name); fault != "" {
		l.Errorf(v, "the job's name starts the names of its topics, and %s", fault)
	}
}

func (l *loader) loadZone(v *value) {
	name, ok := l.text(v, "timezone")
	if !ok {
		return
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // which would differ between instances
		l.Errorf(v, "unknown time zone %q; use an IANA name such as UTC or Europe/Paris", name)
		return
	}
	l.Job.Zone = zone
}
