package feed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/topology"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTarget(t *testing.T) Target {
	t.Helper()
	conn := []kgo.Opt{kgo.SeedBrokers(kafkatest.Brokers(t)...)}
	cluster, err := kafka.Connect(t.Context(), conn, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(cluster.Close)
	return Target{Cluster: cluster, Conn: conn, Prefix: kafkatest.Prefix(t)}
}

// writeFiles returns files for the source "in", which the YAML describes.
func writeFiles(t *testing.T, source string, contents ...string) []input.File {
	t.Helper()
	job, err := topology.Parse("job", []byte("name: j\nsources: {in: "+source+"}\nstreams: {out: {from: in}}"), os.LookupEnv)
	check(t, err)
	var files []input.File
	for _, content := range contents {
		path := filepath.Join(t.TempDir(), "input")
		check(t, os.WriteFile(path, []byte(content), 0o600))
		files = append(files, input.File{Source: job.Sources[0], Path: path})
	}
	return files
}

// readBack returns the values that the results speak of, by partition.
func readBack(t *testing.T, target Target, results []Result) map[int32][]string {
	t.Helper()
	client, err := kgo.NewClient(append(target.Conn, kgo.ConsumeTopics(results[0].Topic))...)
	check(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var missing int64
	for _, r := range results {
		missing += r.Records
	}
	values := map[int32][]string{}
	for missing > 0 {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			values[r.Partition] = append(values[r.Partition], string(r.Value))
			missing--
		}
	}
	return values
}

func TestFilesKeepTheirOrderAndTakePartitionsInTurn(t *testing.T) {
	target := newTarget(t)
	_, err := target.Cluster.EnsureTopic(t.Context(), target.Prefix+"in", kafka.Input, 2)
	check(t, err)
	var contents []string
	want := map[int32][]string{}
	for file := range int32(3) {
		lines := make([]string, 20_000)
		for i := range lines {
			lines[i] = fmt.Sprint("line ", i, " of file ", file)
		}
		contents, want[file%2] = append(contents, strings.Join(lines, "\n")), append(want[file%2], lines...)
	}
	results, err := target.Files(t.Context(), writeFiles(t, "{format: text}", contents...))
	check(t, err)
	got := readBack(t, target, results)
	for partition := range want {
		if !slices.Equal(got[partition], want[partition]) {
			t.Errorf("partition %d has %d records, or has them out of order", partition, len(got[partition]))
		}
	}
}

func TestCSVFilesGetAPartitionEachAndTheSourcesColumnOrder(t *testing.T) {
	target := newTarget(t)
	results, err := target.Files(t.Context(), writeFiles(t, "{format: csv, fields: {a: int, b: string}}", "b,a\nx,1\n", "2,y\n"))
	check(t, err)
	if got := fmt.Sprint(readBack(t, target, results)); got != "map[0:[1,x] 1:[2,y]]" {
		t.Errorf("fed %s", got)
	}
}

func TestAnOversizedRecordIsLeftOut(t *testing.T) {
	target := newTarget(t)
	large := strings.Repeat("x", 2<<20)
	results, err := target.Files(t.Context(), writeFiles(t, "{format: text}", large+"\n"+strings.Repeat("y", format.MaxRecordBytes+9)+"\nlast\n"))
	if !errors.Is(err, ErrSkipped) || !strings.Contains(err.Error(), "input:2:") || !strings.Contains(err.Error(), strconv.Itoa(format.MaxRecordBytes)) {
		t.Errorf("error: %v", err)
	}
	if got := readBack(t, target, results)[0]; !slices.Equal(got, []string{large, "last"}) {
		t.Errorf("fed %.20q", got)
	}
}
