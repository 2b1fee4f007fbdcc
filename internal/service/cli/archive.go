package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/connect/archive"
	"github.com/weir/weir/internal/lang/plan"
)

// checkArchives refuses a job whose archives could never be reached.
func (s *setup) checkArchives() error {
	var faults []error
	for _, out := range s.job.Archived() {
		if out.Archive.Bucket != "" && s.S3Endpoint == "" {
			faults = append(faults, fmt.Errorf("the archive of %s is in S3, so set WEIR_S3_ENDPOINT, such as https://s3.eu-west-1.amazonaws.com", out.Node))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return usageError{err}
	}
	return nil
}

// reachableArchives leaves out those in S3 if no store is set, which only "weir dev" allows.
func (s *setup) reachableArchives() (outputs []*plan.Output) {
	for _, out := range s.job.Archived() {
		if out.Archive.Bucket != "" && s.S3Endpoint == "" {
			notef("%s is not archived, since WEIR_S3_ENDPOINT is not set.", out.Node)
		} else {
			outputs = append(outputs, out)
		}
	}
	return outputs
}

// An archivingSink also gives the rows of a local run to their archives.
type archivingSink struct {
	*localSink
	ctx      context.Context
	archives map[*plan.Output]*archive.Direct
}

func (c localCommand) withArchives(ctx context.Context, s *setup) (*archivingSink, error) {
	sink, outputs := &archivingSink{ctx: ctx, archives: map[*plan.Output]*archive.Direct{}}, s.job.Archived()
	switch {
	case !c.Archive && len(outputs) > 0:
		notef("The job's archives are written only with --archive.")
		return sink, nil
	case c.Archive && len(outputs) == 0:
		return nil, usagef(`--archive: no node of the job has "archive"`)
	}
	err := s.checkArchives()
	for _, out := range outputs {
		if err == nil {
			sink.archives[out], err = archive.NewDirect(out, archive.Options{Memory: int64(s.Memory), S3: s.Store()}, len(outputs))
		}
	}
	return sink, err
}

func (s *archivingSink) Row(out *plan.Output, value []byte) error {
	if direct := s.archives[out]; direct != nil {
		if err := direct.Add(s.ctx, value); err != nil {
			return err
		}
	}
	return s.localSink.Row(out, value)
}

func (s *archivingSink) close(complete bool) error {
	err := s.localSink.close(complete)
	for _, direct := range s.archives {
		if complete {
			err = errors.Join(err, direct.Flush(s.ctx))
		}
	}
	return err
}
