package adhoc

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/internal/service/starter"
	"github.com/weir/weir/topology/build"
)

// Save returns the text of a job that keeps the query running as the view called name.
// With a job, it is that job's text with the view added.
func (q *Query) Save(name string) (string, error) {
	if fault := build.TopicFault(name); fault != "" || !build.IsNodeName(name) || slices.Contains(build.OwnSuffixes(), "."+name) {
		return "", mistakef("--save: %q cannot name a job and its view: use letters, digits and _, and after the first also - and .", name)
	}
	if len(q.refs.tables) == 0 {
		return "", mistakef("--save: the query reads no table, so a job would have nothing to keep up with")
	}
	job, timed, err := q.planEndless(q.SQL)
	if err != nil {
		return "", q.explainEndless(err, "--save")
	}
	if view := job.View(q.node); view.Limit >= 0 || view.Offset > 0 {
		at := cmp.Or(q.tree.Limit, q.tree.Offset).Start
		return "", q.mistakeAt(at, errors.New("a job's input never ends, so which rows come first is left to chance; leave out limit and offset"))
	}
	q.taken = slices.DeleteFunc(q.taken, func(taken string) bool { return taken == q.node })
	view := q.claim(name)
	text := string(q.jobText)
	if q.JobPath == "" {
		text = q.doubtComments() + "name: " + starter.Scalar(name) + "\n" + starter.ZoneLine
	} else if view != name {
		return "", mistakef("--save: the job has a node called %q already", name)
	}
	if len(q.tables) > 0 {
		text = addEntries(text, "sources", q.sources(timed))
	}
	text = addEntries(text, "views", starter.View(view, q.savedSQL()))
	if _, err := q.Extensions.Parse(cmp.Or(q.JobPath, name+".yaml"), []byte(text), os.LookupEnv); err != nil {
		return "", mistakef("--save: the job would not be valid:\n%w", err)
	}
	return text, nil
}

func (q *Query) doubtComments() (text string) {
	for _, t := range q.tables {
		text += starter.DoubtComments(t.guess)
	}
	return text
}

var (
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	wordEnd   = regexp.MustCompile(`\w$`)
	wordStart = regexp.MustCompile(`^[\pL_"]`)
)

// savedSQL is the query with sources in the place of files.
func (q *Query) savedSQL() string {
	sql := q.SQL
	for _, named := range slices.Backward(q.refs.tables) {
		i := slices.IndexFunc(q.tables, func(t *table) bool { return t.written == named.Name })
		if i < 0 || !named.IsFile && q.tables[i].name == named.Name {
			continue
		}
		name := q.tables[i].name
		if !plainName.MatchString(name) || syntax.IsQueryKeyword(strings.ToLower(name)) {
			name = quoteName(name)
		}
		before, after := sql[:named.Start], sql[named.End:]
		if wordEnd.MatchString(before) { // a file's quotes need no spaces around them
			before += " "
		}
		if wordStart.MatchString(after) {
			name += " "
		}
		sql = before + name + after
	}
	return sql
}

// addEntries puts entries, which are indented by two spaces, at the start of one of a job's sections, or in a new one.
func addEntries(job, section, entries string) string {
	head := regexp.MustCompile(`(?m)^` + section + `:[ \t]*(?:#.*)?\r?\n(?:[ \t]*(?:#.*)?\r?\n)*( +)`).FindStringSubmatchIndex(job)
	if head == nil {
		return strings.TrimRight(job, "\n") + "\n\n" + section + ":\n" + entries
	}
	indent := job[head[2]:head[3]]
	at := head[0] + strings.IndexByte(job[head[0]:], '\n') + 1
	return job[:at] + regexp.MustCompile(`(?m)^  `).ReplaceAllString(entries, indent) + job[at:]
}
