package plan

import "time"

// An Archive keeps a written node's rows in files.
type Archive struct {
	To     string // as the job has it
	Bucket string // empty for a folder
	Path   string // the folder, or the prefix in the bucket

	Every      time.Duration // between a partition's files
	FinalsOnly bool          // the topic has updates of open windows too
	Layout     ArchiveLayout
}

// An ArchiveLayout decides which file a row belongs in. It is stored with an archive's progress.
type ArchiveLayout struct {
	Format      string `json:"format"`      // jsonl or parquet
	Compression string `json:"compression"` // gzip, zstd, snappy or none
	Partition   string `json:"partition"`   // hour, day or month
	Time        string `json:"time"`        // a field; empty for the time of writing
	Zone        string `json:"zone"`
}

// Archived lists the outputs that have an archive.
func (j *Job) Archived() (outputs []*Output) {
	for _, out := range j.Outputs {
		if out.Archive != nil {
			outputs = append(outputs, out)
		}
	}
	return outputs
}
