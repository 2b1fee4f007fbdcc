package archive

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
)

// parallelUploads hides a store's latency when a backlog spans many hours.
const parallelUploads = 4

// runFiles are some rows as JSON lines, sorted into the folders of their times.
type runFiles struct {
	layout  plan.ArchiveLayout
	zone    *time.Location
	pattern string // of a folder, for time.Format
	path    string // of the time field, for gjson

	folders     map[string]*bytes.Buffer
	rows, bytes int

	// Rows mostly follow each other in time, and every zone's hours begin on a minute.
	lastMinute int64
	last       *bytes.Buffer
}

func newRunFiles(layout plan.ArchiveLayout) (*runFiles, error) {
	zone, err := time.LoadLocation(layout.Zone)
	pattern := map[string]string{"hour": "date=2006-01-02/hour=15", "day": "date=2006-01-02", "month": "month=2006-01"}[layout.Partition]
	return &runFiles{layout: layout, zone: zone, pattern: pattern, path: gjson.Escape(layout.Time), folders: map[string]*bytes.Buffer{}}, err
}

// add files a row under its own time, or else under the time when it was written.
func (s *runFiles) add(row []byte, written time.Time) {
	at := written
	if s.layout.Time != "" {
		if own, err := time.Parse(time.RFC3339, gjson.Get(vec.AsString(row), s.path).Str); err == nil {
			at = own
		}
	}
	if minute := at.Truncate(time.Minute); s.last == nil || minute.Unix() != s.lastMinute {
		name := minute.In(s.zone).Format(s.pattern)
		if s.folders[name] == nil {
			s.folders[name] = new(bytes.Buffer)
		}
		s.lastMinute, s.last = minute.Unix(), s.folders[name]
	}
	s.last.Write(row)
	if bytes.IndexByte(row, '\n') >= 0 { // another producer's; in JSON a line break is only white space
		copied := s.last.Bytes()[s.last.Len()-len(row):]
		copy(copied, bytes.ReplaceAll(row, []byte("\n"), []byte(" ")))
	}
	s.last.WriteByte('\n')
	s.rows, s.bytes = s.rows+1, s.bytes+len(row)+1
}

func (s *runFiles) extension() string {
	if s.layout.Format == "parquet" {
		return ".parquet"
	}
	return ".jsonl" + map[string]string{"gzip": ".gz", "zstd": ".zst"}[s.layout.Compression]
}

// save writes a file with this stem in each folder.
//
// On a second try, files that exist stay as they are: retention or compaction may since have taken rows that they hold.
func (s *runFiles) save(ctx context.Context, to store, out *plan.Output, stem string, again bool) error {
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelUploads)
	encoding := make(chan struct{}, 1) // the archive takes one core at most
	for _, folder := range slices.Sorted(maps.Keys(s.folders)) {
		name := folder + "/" + stem + s.extension()
		uploads.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if again {
				if exists, err := to.has(ctx, name); exists || err != nil {
					return err
				}
			}
			encoding <- struct{}{}
			data, err := s.encode(s.folders[folder].Bytes(), out)
			<-encoding
			if err != nil {
				return fmt.Errorf("encoding %s: %w", name, err)
			}
			return to.put(ctx, name, data)
		})
	}
	return uploads.Wait()
}

func (s *runFiles) encode(lines []byte, out *plan.Output) (_ []byte, err error) {
	var file bytes.Buffer
	var compressor io.WriteCloser
	switch {
	case s.layout.Format == "parquet":
		return encodeParquet(lines, out, s.layout.Compression)
	case s.layout.Compression == "gzip":
		compressor = gzip.NewWriter(&file)
	case s.layout.Compression == "zstd":
		if compressor, err = zstd.NewWriter(&file, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)); err != nil {
			return nil, err
		}
	default:
		return lines, nil
	}
	if _, err = compressor.Write(lines); err == nil {
		err = compressor.Close()
	}
	return file.Bytes(), err
}
