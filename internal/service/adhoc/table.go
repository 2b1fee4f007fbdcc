package adhoc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/starter"
	"github.com/weir/weir/topology/build"
)

// A table is the input of one source: files or a topic.
type table struct {
	name    string // of its source
	written string // in the query

	files     []input.File
	pipes     map[int]*pipe // of the files that can be read only once, once they are open
	topics    []engine.Topic
	topicName string // without the prefix

	guess   *format.Guess    // nil for a job's source
	columns []starter.Column // that its source declares
}

func (t *table) close() {
	for _, p := range t.pipes {
		p.close()
	}
}

func (t *table) canRestart() bool {
	for _, p := range t.pipes {
		if !p.canRestart() {
			return false
		}
	}
	return true
}

// pipeOf returns a streamed file's pipe. The file stays open for as long as the query.
func (t *table) pipeOf(i int) (*pipe, error) {
	if t.pipes[i] == nil {
		p, err := newPipe(func(ctx context.Context) (io.ReadCloser, error) { return t.files[i].Open(ctx) })
		if err != nil {
			return nil, err
		}
		if t.pipes == nil {
			t.pipes = map[int]*pipe{}
		}
		t.pipes[i] = p
	}
	return t.pipes[i], nil
}

// opener returns the way to open one of the files from its start. progress may be nil.
func (t *table) opener(ctx context.Context, i int, progress *atomic.Int64) func() (io.ReadCloser, error) {
	file := t.files[i]
	if file.Streamed {
		p, err := t.pipeOf(i)
		return func() (io.ReadCloser, error) {
			return io.NopCloser(&pipeReader{ctx: ctx, pipe: p, progress: progress}), err
		}
	}
	file.Progress = progress
	return func() (io.ReadCloser, error) {
		content, err := file.Open(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
		return content, nil
	}
}

func (t *table) addTo(ctx context.Context, in *engine.Inputs, source *plan.Source, m *meter) {
	for i, f := range t.files {
		in.Files = append(in.Files, engine.File{Source: source, Name: f.Name(), Streamed: f.Streamed, Open: t.opener(ctx, i, m.addFile(f))})
	}
	for _, topic := range t.topics {
		topic.Source, topic.Progress = source, m.addTopic(topic.Bounds)
		in.Topics = append(in.Topics, topic)
	}
}

// sample guesses the source. An input without a record has no columns, and can still be counted.
func (t *table) sample(ctx context.Context, q *Query) (err error) {
	if t.topics != nil {
		err = t.sampleTopic(ctx, q)
	}
	for i := range t.files {
		if t.guess, err = t.sampleFile(ctx, i, q); !errors.Is(err, format.ErrNoRecord) {
			break
		}
	}
	if errors.Is(err, format.ErrNoRecord) {
		q.Notef("%s holds no record, so it has no columns", display.Escape(t.written))
		t.guess, err = &format.Guess{Config: format.Config{Kind: format.JSON}, Whole: true}, nil
	}
	if err != nil {
		return err
	}
	t.guess.Whole = t.guess.Whole && len(t.files) <= 1
	for _, c := range t.guess.Columns {
		if !t.guess.Whole || q.follows {
			c.RefuseClocks()
		}
	}
	t.nameColumns(&q.refs)
	return nil
}

func (t *table) sampleTopic(ctx context.Context, q *Query) (err error) {
	t.guess, err = q.Cluster.guess(ctx, t.topics)
	if q.follows && errors.Is(err, format.ErrNoRecord) {
		q.Notef("Waiting for the first record of %s, to learn its columns.", q.Cluster.Prefix+t.topicName)
	}
	for q.follows && errors.Is(err, format.ErrNoRecord) {
		if err = q.Cluster.await(ctx, t.topics); err == nil {
			t.guess, err = q.Cluster.guess(ctx, t.topics)
		}
	}
	return err
}

func (t *table) sampleFile(ctx context.Context, i int, q *Query) (*format.Guess, error) {
	content, err := t.opener(ctx, i, nil)()
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }() // only read
	var sample io.Reader = content
	if p := t.pipes[i]; p != nil && q.follows {
		head, err := p.head(ctx)
		if err != nil {
			return nil, err
		}
		sample = bytes.NewReader(head)
	} else if q.tree.Limit != nil && q.tree.Order == nil {
		if guess := t.glance(ctx, i); guess != nil {
			return guess, nil
		}
	}
	guess, err := format.GuessFile(sample)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.files[i].Name(), err)
	}
	return guess, nil
}

// glanceBytes are the sample of a query that wants only the first rows, and would else spend most of its time on guessing.
const glanceBytes = 256 << 10

// glance guesses from the first lines of a long text. It returns nil for any other file.
func (t *table) glance(ctx context.Context, i int) *format.Guess {
	content, err := t.opener(ctx, i, nil)()
	if err != nil {
		return nil
	}
	defer func() { _ = content.Close() }() // only read
	head := make([]byte, glanceBytes)
	_, err = io.ReadFull(content, head)
	if head = head[:bytes.LastIndexByte(head, '\n')+1]; err != nil || !utf8.Valid(head) || bytes.Count(head, []byte("\n")) < 100 {
		return nil
	}
	guess, err := format.GuessFile(bytes.NewReader(head))
	if err != nil {
		return nil
	}
	guess.Whole = false
	return guess
}

// recordParts are the columns that any input has for a query that names them.
var recordParts = []format.Field{
	{Name: "$key", Type: vec.String}, {Name: "$timestamp", Type: vec.Time}, {Name: "$partition", Type: vec.Int}, {Name: "$offset", Type: vec.Int},
	{Name: "$topic", Type: vec.String}, {Name: "$value", Type: vec.String},
}

// nameColumns gives a column the name that it has in the input. A query may also use the one that "weir init" would give it.
func (t *table) nameColumns(refs *references) {
	has := func(name string) bool {
		return slices.ContainsFunc(t.columns, func(c starter.Column) bool { return c.As == name })
	}
	isInInput := func(name string) bool {
		return slices.ContainsFunc(t.guess.Columns, func(c *format.GuessedColumn) bool { return strings.EqualFold(c.Name, name) })
	}
	for _, c := range t.guess.Columns {
		names := []string{cmp.Or(c.Name, "column")}
		if plain := starter.Identifier(c.Name); refs.useOf(plain) != 0 && !isInInput(plain) && refs.useOf(c.Name) == 0 {
			names = []string{plain}
		} else if refs.useOf(plain) != 0 && !isInInput(plain) {
			names = append(names, plain)
		}
		for _, wanted := range names {
			name := wanted
			for i := 1; has(name); i++ {
				name = fmt.Sprint(wanted, "_", i)
			}
			t.columns = append(t.columns, starter.Column{GuessedColumn: c, As: name})
		}
	}
	for _, part := range recordParts {
		if part.From = part.Name; refs.useOf(part.Name) != 0 && !has(part.Name) && t.guess.Kind != format.Text {
			t.columns = append(t.columns, starter.Column{GuessedColumn: &format.GuessedColumn{Field: part, Filled: t.guess.Records}, As: part.Name})
		}
	}
}

// source declares the table. If timed, its event time is the column that the query most surely uses as one.
func (t *table) source(refs *references, timed bool) starter.Source {
	s := starter.Source{Guess: t.guess, Name: t.name, Topic: t.topicName, Columns: t.columns}
	if s.Topic == "" && build.TopicFault(s.Name) != "" {
		s.Topic = fmt.Sprintf("input-%08x", crc32.ChecksumIEEE([]byte(s.Name)))
	}
	surest := joinedOn
	var candidates []starter.Column
	for _, c := range t.columns {
		u := refs.useOf(c.As) &^ (named | ordered)
		if !timed || t.guess.Changes != "" || c.Type != vec.Time && c.Type != vec.Date || u < surest {
			continue
		}
		if top := use(1 << (bits.Len8(uint8(u)) - 1)); top > surest {
			surest, candidates = top, nil
		}
		candidates = append(candidates, c)
	}
	if len(candidates) > 0 {
		s.Time = cmp.Or(starter.EventTime(t.guess, candidates, time.Now()), &candidates[0])
	}
	return s
}

// doubts returns what the sample leaves open about the columns that a query reads. What is rejected is reported when it is.
func (t *table) doubts(refs *references) []string {
	return slices.DeleteFunc(slices.Clone(t.guess.Doubts), func(doubt string) bool {
		isAbout := func(c starter.Column) bool { return strings.HasPrefix(doubt, strconv.Quote(c.Name)+" ") }
		isRead := func(c starter.Column) bool { return isAbout(c) && (refs.hasStar || refs.useOf(c.As) != 0) }
		return strings.Contains(doubt, "will be rejected") || strings.Contains(doubt, "the comment above") ||
			slices.ContainsFunc(t.columns, isAbout) && !slices.ContainsFunc(t.columns, isRead)
	})
}
