package archive

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/lang/plan"
)

// A Direct archives rows that pass through no topic. Without offsets to name its files by, each one adds its own.
type Direct struct {
	out      *plan.Output
	store    store
	id       string
	runBytes int
	runs     int
	rows     *runFiles
}

// NewDirect takes the Memory and S3 of the options, and the number of archives that share the memory.
func NewDirect(out *plan.Output, o Options, archives int) (*Direct, error) {
	store, err := openStore(out, o.S3)
	if err != nil {
		return nil, fmt.Errorf("the archive of %s: %w", out.Node, err)
	}
	d := &Direct{out: out, store: store, id: strings.ToLower(rand.Text()), runBytes: runBytes(o.Memory, archives)}
	d.rows, err = newRunFiles(out.Archive.Layout)
	return d, err
}

// Add copies a row.
func (d *Direct) Add(ctx context.Context, row []byte) error {
	if d.rows.add(row, time.Now()); d.rows.bytes < d.runBytes {
		return nil
	}
	return d.Flush(ctx)
}

// Flush writes the rows that it holds.
func (d *Direct) Flush(ctx context.Context) (err error) {
	if err = d.rows.save(ctx, d.store, d.out, fmt.Sprintf("local-%s-%06d", d.id, d.runs), false); err != nil {
		return fmt.Errorf("the archive of %s: %w", d.out.Node, err)
	}
	d.runs++
	d.rows, err = newRunFiles(d.out.Archive.Layout)
	return err
}
