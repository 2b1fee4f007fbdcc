package engine

import (
	"context"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/input"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/processors"
)

// tableScanInterval is how often a table's topic is looked at for new partitions.
const tableScanInterval = 10 * time.Second

// tableFiles returns the files that the job itself names.
func tableFiles(ctx context.Context, job *plan.Job) (files []File, _ error) {
	for _, table := range job.Tables {
		if table.File == "" {
			continue
		}
		found, err := input.Find(table.File)
		if err != nil {
			return nil, refuse("table %s: %v", table.Name, err)
		}
		for _, f := range found {
			files = append(files, File{table.Source, f.Name(), func() (io.ReadCloser, error) { return f.Open(ctx) }})
		}
	}
	return files, nil
}

// loadTable reads a file into its table, and fails if no record of it is good.
func loadTable(tables processors.Tables, file File, reject func(record.Reject) error) error {
	var records record.Batch
	var read, rejected int64
	var first string
	err := readBlocks(file, func(feed plan.Feed, block *format.Block) error {
		defer block.Release()
		for block.Split(&records, defaultBatchRows) {
			var out record.Results
			tables[file.Source.Index].Add(feed, &records, &out)
			read, rejected = read+out.Read-out.Skipped, rejected+int64(len(out.Rejects))
			for _, r := range out.Rejects {
				if first == "" {
					first = fmt.Sprintf("line %d: %s", r.Offset, r.Error)
				}
				if err := reject(r); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err == nil && rejected > 0 && rejected == read {
		return fmt.Errorf("table %s can read no record of %s; %s", file.Source.Name, file.Name, first)
	}
	return err
}

// loadTables returns once every table has all that was in its file or topic. Topics are then followed until stop is called.
func (in *instance) loadTables(ctx context.Context) (stop func(), err error) {
	in.tables, in.tableFailed = processors.NewTables(in.job), make(chan error, len(in.job.Tables))
	files, err := tableFiles(ctx, in.job)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		in.setUnready("loading table " + file.Source.Name)
		if err := loadTable(in.tables, file, in.logTableReject); err != nil {
			return nil, &Failure{err}
		}
	}
	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var followers sync.WaitGroup
	stop = func() {
		cancel()
		followers.Wait()
	}
	for _, table := range in.job.Tables {
		if table.File != "" {
			continue
		}
		in.setUnready("loading table " + table.Name)
		loaded := make(chan struct{})
		followers.Go(func() {
			if err := in.followTable(following, table, sync.OnceFunc(func() { close(loaded) })); following.Err() == nil {
				in.tableFailed <- failure("table %s: %w", table.Name, err)
			}
		})
		select {
		case <-loaded:
			continue
		case err = <-in.tableFailed:
		case <-ctx.Done():
			err = ctx.Err()
		}
		stop()
		return nil, err
	}
	return stop, nil
}

// Every instance reads every table, so a table's rejects would be in the rejects topic once for each.
func (in *instance) logTableReject(r record.Reject) error {
	in.options.Observer.Rejected(r.Node, r.Reason, 1)
	in.tableLog.Do(func() {
		in.log.Warn("a table left out a record; after the first ten, this is logged at most once a minute",
			"table", r.Node, "in", r.Origin, "partition", r.Partition, "at", r.Offset, "error", r.Error)
	})
	return nil
}

func (in *instance) followTable(ctx context.Context, table *plan.Table, loaded func()) error {
	feed := plan.Feed{Source: table.Source, Format: table.Format, Origin: in.options.Prefix + table.Topic}
	topic, err := in.cluster.AwaitTopic(ctx, feed.Origin)
	if err != nil {
		return err
	}
	reader, err := in.cluster.NewReader(kafka.ReaderOptions{FetchBytes: in.options.fetchBytes(), Pace: in.options.CommitInterval / 4})
	if err != nil {
		return err
	}
	defer reader.Close()
	known, awaited := map[kafka.Partition]bool{}, map[kafka.Partition]int64{}
	var unpacker kafka.Unpacker
	var records record.Batch
	for scan := time.After(0); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-scan:
			bounds, err := in.cluster.Bounds(ctx, topic.Name)
			if err != nil && len(known) == 0 {
				return err
			}
			for p, b := range bounds {
				if !known[p] {
					if known[p] = true; b.End > b.Start {
						awaited[p] = b.End
					}
					reader.Add(p, topic.ID, b.Start, math.MaxInt64, 0)
				}
			}
			scan = time.After(tableScanInterval)
		case c := <-reader.Chunks():
			if c.Err != nil {
				return fmt.Errorf("reading %s: %w. Start again to load it afresh", c.Partition, c.Err)
			}
			for unpacker.Start(c); unpacker.More(); {
				var out record.Results
				filled, err := unpacker.Next(&records, defaultBatchRows)
				if reject, ok := rejectUnreadable(err, feed, c.Partition.Index); ok {
					out.AddReject(reject)
				} else if err != nil {
					return err
				} else if filled {
					in.tables[table.Index].Add(feed, &records, &out)
				}
				for _, r := range out.Rejects {
					_ = in.logTableReject(r) // it cannot fail
				}
			}
			if c.Next >= awaited[c.Partition] {
				delete(awaited, c.Partition)
			}
		}
		if len(awaited) == 0 {
			loaded()
		}
	}
}
