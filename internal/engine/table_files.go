package engine

import (
	"context"
	"fmt"
	"io"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/table"
)

// tableFiles returns the files that the job itself names.
func tableFiles(ctx context.Context, job *plan.Job) (files []File, _ error) {
	for _, t := range job.Tables {
		if t.File == "" {
			continue
		}
		found, err := input.Find(t.File)
		if err != nil {
			return nil, refuse("table %s: %v", t.Name, err)
		}
		for _, f := range found {
			files = append(files, File{Source: t.Source, Name: f.Name(), Open: func() (io.ReadCloser, error) { return f.Open(ctx) }})
		}
	}
	return files, nil
}

// loadTable reads a file into its table, and fails if no record of it is good.
func loadTable(tables table.Tables, file File, client *registry.Client, reject func(record.Reject) error) error {
	var records record.Batch
	var read, rejected int64
	var first string
	err := readBlocks(file, client, func(feed plan.Feed, block *format.Block) error {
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
