package adhoc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/lang/suggest"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

// findTables makes a table of each file and topic that the query names. With a job, other names are its nodes.
func (q *Query) findTables(ctx context.Context) error {
	given, err := q.givenFiles()
	if err != nil {
		return err
	}
	for _, named := range q.refs.tables {
		if q.JobPath != "" && !named.IsFile || slices.ContainsFunc(q.tables, func(t *table) bool { return t.written == named.Name }) {
			continue
		}
		if q.OnlyNodes {
			return q.mistakeAt(named.Start, errors.New(`here a query reads the job's nodes, whose names take no single quotes; "weir sql" reads files`))
		}
		t := &table{written: named.Name}
		if path, ok := given[strings.ToLower(named.Name)]; ok {
			t.files, err = input.Find(path)
		} else {
			err = q.find(ctx, t, named.IsFile)
		}
		if _, isMissing := errors.AsType[*NoTopic](err); isMissing || err != nil && t.topicName == "" {
			return q.mistakeAt(named.Start, err)
		} else if err != nil {
			return err
		}
		wanted := cmp.Or(t.topicName, stem(named.Name))
		if named.IsFile && slices.ContainsFunc(q.refs.defined, func(with string) bool { return strings.EqualFold(with, wanted) }) {
			wanted += "_file" // in a saved job, the name from "with" would hide it
		}
		t.name, q.tables = q.claim(wanted), append(q.tables, t)
	}
	if err := q.checkStandardInput(); err != nil {
		return err
	}
	for _, t := range q.tables {
		if err := t.sample(ctx, q); err != nil {
			return err
		}
	}
	return nil
}

// givenFiles returns the arguments of a query without a job, by the lower-case names of the tables that they are.
func (q *Query) givenFiles() (map[string]string, error) {
	given := map[string]string{}
	for i := 0; i < len(q.Files) && q.JobPath == ""; i++ {
		name, path, ok := strings.Cut(q.Files[i], "=")
		if !ok || !slices.ContainsFunc(q.refs.tables, func(t *syntax.Table) bool { return strings.EqualFold(t.Name, name) }) {
			return nil, mistakef("%s: name a file in the query, as in from 'data.csv', or give it to one of the query's tables, as in t=data.csv", q.Files[i])
		} else if _, twice := given[strings.ToLower(name)]; twice {
			return nil, mistakef("%s: the table %s has a file already; a glob or a folder gives it several", q.Files[i], name)
		}
		given[strings.ToLower(name)] = path
	}
	return given, nil
}

func (q *Query) checkStandardInput() error {
	files := slices.Concat(slices.Collect(maps.Values(q.jobFiles))...)
	for _, t := range q.tables {
		files = append(files, t.files...)
	}
	if len(slices.DeleteFunc(files, func(f input.File) bool { return f.Path != "-" })) > 1 {
		return mistakef("standard input (-) can be read only once")
	}
	return nil
}

// find takes a name in single quotes for a file, and any other for a topic. Where there is no such thing, the other will do.
func (q *Query) find(ctx context.Context, t *table, isFile bool) error {
	name := t.written
	path := name
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") { // the shell leaves what is in quotes alone
		path = filepath.Join(home, name[1:])
	}
	files, fileErr := input.Find(path)
	if fileErr != nil {
		if meant, ok := closestFile(path); ok {
			fileErr = fmt.Errorf("%w; did you mean '%s'?", fileErr, meant)
		}
	}
	mayBeTopic := q.Cluster.Connect != nil && q.JobPath == "" && name != "-" && build.GlobFault(name) == ""
	hasEnding := strings.Contains(name, ".")
	if !mayBeTopic || fileErr == nil && (isFile || hasEnding) {
		if t.files = files; fileErr != nil && !isFile && q.Cluster.Connect == nil && build.TopicFault(name) == "" {
			return noBrokers(name)
		}
		return fileErr
	}
	t.topicName = name
	topics, err := q.Cluster.open(ctx, name, nil)
	missing, isMissing := errors.AsType[*NoTopic](err)
	switch {
	case isMissing && strings.EqualFold(missing.Meant, name):
		t.topicName = missing.Meant
		topics, err = q.Cluster.open(ctx, missing.Meant, nil)
	case isMissing && (fileErr == nil || isFile && missing.Meant == ""):
		t.topicName, t.files = "", files
		return fileErr
	}
	t.topics = topics
	return err
}

func noBrokers(name string) error {
	const message = "%q is no file, and WEIR_BROKERS is not set for it to be a topic"
	if meant, ok := closestFile(name); ok {
		return fmt.Errorf(message+"; did you mean '%s'?", name, meant)
	}
	return fmt.Errorf(message+"; a file is named in single quotes, as in from 'data.csv'", name)
}

// closestFile finds the file beside a path whose name it misspells, or lacks the ending of.
func closestFile(path string) (string, bool) {
	dir, name := filepath.Split(path)
	entries, _ := os.ReadDir(cmp.Or(dir, ".")) // without them there is just no suggestion
	var names, stems []string
	for _, entry := range entries {
		names, stems = append(names, entry.Name()), append(stems, stem(entry.Name()))
	}
	if meant, ok := suggest.Closest(name, names); ok {
		return dir + meant, meant != name
	}
	if meant, ok := suggest.Closest(stem(name), stems); ok {
		return dir + names[slices.Index(stems, meant)], true
	}
	return "", false
}

// stem is the name by which a query qualifies a file's columns, as in DuckDB: its own, up to the first dot.
func stem(path string) string {
	if path == "-" {
		return "stdin"
	}
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return name
}
