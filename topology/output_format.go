package topology

import (
	"cmp"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
)

// loadOutputFormat says how a node's rows are written to its topic.
func (l *loader) loadOutputFormat(n *node, out *plan.Output) {
	for _, field := range n.rows.Fields {
		out.Types = append(out.Types, field.Type)
	}
	if kind, _ := l.choice(n.format, "format", keys{known: "json avro"}); kind != string(format.Avro) {
		return
	}
	var err error
	if out.AvroSchema, err = format.AvroSchema(l.Job.Name, n.name, out.Fields, out.Types); err != nil {
		l.Errorf(n.format, "%v", err)
	}
	job := l.Job
	out.NewAvroReader = func() (*format.AvroRowReader, error) {
		return format.NewAvroRowReader(out.AvroSchema, out.Fields, out.Types, job.Zone)
	}
	job.NeedsRegistry = cmp.Or(job.NeedsRegistry, n.String())
}
