package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"
)

// A view is a workload that each engine has its own text of. Its rows go to the one output, viewName.
type view struct {
	sources []source
	sql     string // Weir's
	extra   string // more of Weir's job file
	memory  string // Weir's limit, if the state is meant to exceed it
	changes bool   // a row replaces the one before with its Kafka key

	flink     string // makes and fills the table results; empty if Flink cannot run the query
	miniBatch bool
	dbsp      bool

	// expect gives the right rows. Without it, each run must have the rows of the earlier runs, whatever their engine.
	expect func(add func(row []byte))
}

const viewName = "result"

// A source is a table as a view's engines declare it.
type source struct {
	table
	name        string
	weir        string // its keys in the job file, but for the topic
	flink       string // its columns
	flinkFormat string
}

func (v *view) workload(name, title string, target float64) workload {
	return workload{name: name, title: title, target: target, view: v, outputs: []output{{name: viewName}}}
}

func (v *view) weirJob(topics []string) string {
	var job jobFile
	job.line("sources:")
	for i, s := range v.sources {
		job.line("  %s: {topic: %s, %s}", s.name, topics[i], s.weir)
	}
	job.line("%s\nviews:\n  %s: |\n    %s", v.extra, viewName, strings.ReplaceAll(v.sql, "\n", "\n    "))
	return job.String()
}

// rows digests JSON rows, whatever the order of their fields and the spelling of their numbers and times.
type rows struct {
	digest
	latest map[uint64]uint64 // by Kafka key
}

func hashRow(row []byte) (sum uint64) {
	gjson.ParseBytes(row).ForEach(func(name, value gjson.Result) bool {
		hash := math.Float64bits(value.Num)
		if text := value.Str; len(text) > 10 && text[4] == '-' && text[10] == 'T' {
			t, _ := time.Parse(time.RFC3339, text) // any other text then differs from the time that it should be
			hash = uint64(t.UnixMilli())
		} else if value.Type != gjson.Number {
			hash = xxh3.HashString(text) + uint64(value.Type)
		}
		sum += xxh3.HashStringSeed(name.Str, hash)
		return true
	})
	return xxh3.HashSeed(nil, sum)
}

func (r *rows) take(record *kgo.Record, changes bool) {
	switch {
	case !changes:
		r.add(hashRow(record.Value))
	case record.Value == nil:
		delete(r.latest, xxh3.Hash(record.Key))
	default:
		r.latest[xxh3.Hash(record.Key)] = hashRow(record.Value)
	}
}

func (t *trial) digestView(ctx context.Context) (all digest, _ error) {
	byPartition := make([]rows, partitions)
	for i := range byPartition {
		byPartition[i].latest = map[uint64]uint64{}
	}
	err := t.readFetches(ctx, t.outputTopics(), func(fetches kgo.Fetches) {
		var digesting sync.WaitGroup
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			digesting.Go(func() {
				for _, record := range p.Records {
					if !record.Attrs.IsControl() {
						byPartition[p.Partition].take(record, t.view.changes)
					}
				}
			})
		})
		digesting.Wait()
	})
	for _, p := range byPartition {
		all.rows, all.sum = all.rows+p.rows, all.sum+p.sum
		for _, row := range p.latest {
			all.add(row)
		}
	}
	return all, err
}

// checkView returns the digest of the committed rows, if they are the right ones.
func (t *trial) checkView(ctx context.Context) (string, error) {
	got, err := t.digestView(ctx)
	if err != nil {
		return "", err
	}
	if got.rows == 0 {
		return "", errors.New("it wrote no rows")
	}
	if t.view.expect != nil {
		var want digest
		if t.view.expect(func(row []byte) { want.add(hashRow(row)) }); got != want {
			return "", fmt.Errorf("it wrote %v, want %v", got, want)
		}
	}
	earlier, err := t.runsOf(t.workload)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(earlier, func(r result) bool { return !r.Failed && r.Rows != got.String() }); i >= 0 {
		return "", fmt.Errorf("it wrote %v, and %s wrote %s", got, earlier[i].Engine, earlier[i].Rows)
	}
	return got.String(), nil
}
