package weir_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The root package imports the whole weir command, so only the linker keeps a dataflow's program small.
// One careless call can bring a part back: "go build -ldflags=-dumpdep" shows by what path.
func TestDataflowsLinkOnlyWhatTheyUse(t *testing.T) {
	t.Parallel()
	forJobFiles := []string{
		"franz-go/pkg/kfake.NewCluster",
		"franz-go/pkg/sr/srfake.(*Registry).handleGetSubjects",
		"alecthomas/kong.(*Kong).Parse",
		"goccy/go-yaml/parser.Parse",
		"weir/internal/lang/script/lua.Compile",
		"twmb/avro.Parse",
		"bufbuild/protocompile.(*Compiler).Compile",
		"parquet-go/parquet-go.OpenFile",
		"minio/minio-go/v7.New",
		"weir/internal/connect/ingest.Open",
		"jackc/pgx/v5/pgconn.ConnectConfig",
		"jackc/pgx/v5/pgtype.initDefaultMap",
	}
	forKafka := []string{
		"franz-go/pkg/kgo.NewClient",
		"aws/aws-sdk-go-v2/config.LoadDefaultConfig",
		"weir/internal/engine.NewService",
	}
	dir := t.TempDir()
	goTool := func(args ...string) string {
		out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	goTool("build", "-buildvcs=false", "-ldflags=-w", "-o", dir, "./examples/go/word-count", "./integration/testdata/dataflow", "./examples/go/custom-weir")
	for _, program := range []struct {
		name            string
		jobFiles, kafka bool
	}{{"word-count", false, false}, {"dataflow", false, true}, {"custom-weir", true, true}} {
		symbols := goTool("tool", "nm", filepath.Join(dir, program.name))
		expect := func(functions []string, want bool) {
			for _, function := range functions {
				if linked := strings.Contains(symbols, "/"+function+"\n"); linked != want {
					t.Errorf("%s links %s: %t, want %t", program.name, function, linked, want)
				}
			}
		}
		expect(forJobFiles, program.jobFiles)
		expect(forKafka, program.kafka)
	}
}
