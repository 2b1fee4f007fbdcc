package topology

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/yamltree"
)

const (
	defaultArchiveEvery = time.Minute
	maxArchiveTimeName  = 200 // the layout has to fit a group offset's metadata
)

var bucketURL = regexp.MustCompile(`^s3://([a-z0-9][a-z0-9._-]{1,61}[a-z0-9])(/.*)?$`)

// loadArchive takes a place alone, or a map.
func (l *loader) loadArchive(n *node, out *plan.Output) {
	if n.archive == nil {
		return
	}
	body := object{values: map[string]*value{"to": n.archive}}
	if n.archive.Kind == yamltree.Map {
		body = l.object(n.archive, n.archive, "archive", keys{known: "to format compression partition time every"})
	}
	if out.AvroSchema != "" {
		l.Errorf(n.archive, "an archive is made from a topic of JSON; archive a stream that reads %s instead", n)
	}
	format, _ := l.choice(body.get("format"), "format", keys{known: "jsonl parquet"})
	codecs := "gzip zstd none"
	if format == "parquet" {
		codecs = "zstd snappy gzip none"
	}
	compression, _ := l.choice(body.get("compression"), "compression", keys{known: codecs})
	partition, _ := l.choice(body.get("partition"), "partition", keys{known: "hour day month"})
	out.Archive = &plan.Archive{
		Every:      l.positiveDuration(body.get("every"), "every", defaultArchiveEvery),
		FinalsOnly: out.Updates && n.report.Window.Unit != plan.NoWindow,
		Layout: plan.ArchiveLayout{
			Format: cmp.Or(format, "jsonl"), Compression: cmp.Or(compression, strings.Fields(codecs)[0]),
			Partition: cmp.Or(partition, "hour"), Time: l.archiveTime(body.get("time"), &n.rows), Zone: l.Job.Zone.String(),
		},
	}
	if len(out.Archive.Layout.Time) > maxArchiveTimeName {
		l.Errorf(n.archive, "the name of the field that an archive is partitioned by has at most %d bytes", maxArchiveTimeName)
	}
	l.loadArchivePlace(l.required(body, "to"), out.Archive)
}

func (l *loader) loadArchivePlace(v *value, a *plan.Archive) {
	to, ok := l.text(v, "the archive's place")
	switch match := bucketURL.FindStringSubmatch(to); {
	case !ok:
	case match != nil:
		a.Bucket, a.Path = match[1], strings.Trim(match[2], "/")
		if a.Path != "" && slices.ContainsFunc(strings.Split(a.Path, "/"), func(part string) bool { return strings.Trim(part, ".") == "" }) {
			l.Errorf(v, `the prefix in a bucket cannot have an empty part, "." or ".."`)
		}
	case strings.Contains(to, "://"): // not quoted, since it may hold a password
		l.Errorf(v, "an archive goes to a folder or to s3://BUCKET/PREFIX; the endpoint and credentials go in WEIR_S3_*")
	default:
		a.Path = l.Beside(to)
	}
	a.To = strings.TrimRight(to, "/")
}

// archiveTime is by default the window's start, or the event time's field, or else the first time.
func (l *loader) archiveTime(v *value, r *rows) string {
	if v != nil {
		field, ok := l.field(v, "time", r)
		if ok && field.Type != vec.Time {
			l.Errorf(v, "an archive is partitioned by a field of type time, but %q is of type %s", field.Name, field.Type)
		}
		return field.Name
	}
	times := slices.DeleteFunc(slices.Clone(r.Fields), func(f expr.Field) bool { return f.Type != vec.Time })
	preferred := []string{plan.WindowStart}
	for _, other := range l.nodes {
		if s := other.source; s != nil && s.config.TimeField >= 0 {
			preferred = append(preferred, canonicalField(s.config.Fields[s.config.TimeField]))
		}
	}
	for _, wanted := range preferred {
		if i := slices.IndexFunc(times, func(f expr.Field) bool { return f.Name == wanted || f.Canonical == wanted }); i >= 0 {
			return times[i].Name
		}
	}
	if len(times) == 0 {
		return ""
	}
	return times[0].Name
}
