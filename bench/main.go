// Bench measures Weir against Flink, Kafka Streams and dbsp, on Apache Kafka. See README.md.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Workloads  []string      `default:"${workloads}" enum:"${workloads},nexmark" help:"Some of ${default}; nexmark stands for all its queries."`
	Engines    []string      `default:"${engines}" enum:"${engines}" help:"Some of ${default}."`
	Rounds     int           `default:"3" help:"Runs of each engine on each workload."`
	DropSlower bool          `help:"After the first round, leave out a peer that the other beat by over a fifth."`
	Scale      float64       `default:"1" help:"Multiplies the numbers of records and keys."`
	Times      []int         `default:"1,10" help:"The sizes at which stress runs each case."`
	Duration   time.Duration `default:"30s" help:"How long live and idle measure."`
	WarmUp     time.Duration `default:"15s" help:"How long a peer on the JVM works before it is timed."`
	Timed      time.Duration `default:"30s" help:"The least time for which it is timed. The input grows until that holds."`
	Timeout    time.Duration `default:"15m" help:"The limit for one run."`
	Dir        string        `default:".cache/bench" type:"path" help:"The folder for results, input and state."`
	Results    string        `default:"results" help:"Runs are appended to NAME.jsonl there; NAME.md and NAME.svg are made from it." placeholder:"NAME"`
	Keep       bool          `help:"Keep loaded topics and files, which later runs reuse."`
	LockInput  bool          `help:"Lock the input in the page cache during each run, on a machine that drops it by itself."`
	Brokers    string        `help:"Use this cluster, in place of starting Apache Kafka."`
	BrokerPID  int           `name:"broker-pid" help:"With --brokers, the process whose CPU is the broker's."`
	Port       int           `default:"29092" help:"The first of the broker's nine ports."`
	Weir       string        `type:"path" help:"Use this binary, in place of building one."`
	Java       string        `default:"java" help:"The peers' runtime, of JDK 25 or later."`
	JVM        string        `default:"-XX:+UseParallelGC -XX:+UseTransparentHugePages -Xms2g -Xmx8g" help:"Its options."`
	Set        []string      `placeholder:"NAME=VALUE" help:"Overrides the peers' settings, to try alternatives."`
	CPUProfile string        `name:"cpu-profile" type:"path" placeholder:"FILE" help:"Passed to weir, whose last run's profile stays."`

	Compare  struct{} `cmd:"" default:"1" help:"Run the engines in alternation (the default)."`
	All      struct{} `cmd:"" help:"Compare, take every measure of Weir alone, and report."`
	Workers  struct{} `cmd:"" help:"Two workers against one, on one file."`
	Forty    struct{} `cmd:"" help:"The CPU of forty reports against four, on one topic."`
	Tenfold  struct{} `cmd:"" help:"Time per record and memory with ten times the records."`
	Live     struct{} `cmd:"" help:"CPU and delay at 22,000 records a second, of Weir and the peers."`
	Idle     struct{} `cmd:"" help:"CPU and topic traffic with no input."`
	Query    struct{} `cmd:"" help:"The time of a query for one key, under that load."`
	Page     struct{} `cmd:"" help:"The CPU that an open page adds, with a million groups under that load."`
	Takeover struct{} `cmd:"" help:"The pause in results when one of two instances stops or is killed."`
	Handover struct{} `cmd:"" help:"The pause in results with ten million keys, when an instance is added, removed or lost."`
	Backfill struct{} `cmd:"" help:"The speed of a backfill against a fresh job, and the delay of the live report meanwhile."`
	Ingest   struct{} `cmd:"" help:"A million HTTP requests of one record each."`
	Postgres struct{} `cmd:"" help:"Upserts of a million new rows, and then of as many changed ones, into PostgreSQL."`
	Restart  struct{} `cmd:"" help:"Restart with a thousand and ten million keys, with and without the disk."`
	Memory   struct {
		Case string `arg:"" default:"all" enum:"all,backlog,keys,closing,compressible" help:"One of ${enum}."`
	} `cmd:"" help:"Peak RSS under WEIR_MEMORY=256MiB."`
	Changes struct {
		Cases []string `arg:"" optional:"" enum:"delay,hot,small,large" help:"Some of ${enum}."`
	} `cmd:"" help:"A join of three changing tables: its delay, a hot key, and the cost of a change at two sizes."`
	Stress struct {
		Cases []string `arg:"" optional:"" enum:"${stress}" help:"Some of ${enum}."`
	} `cmd:"" help:"Memory, CPU and the time to stop, for jobs that make much of little input."`
	Prepare struct{} `cmd:"" help:"Load and keep the workloads' topics and files, and write their jobs."`
	Report  struct{} `cmd:"" help:"Put the tables and the chart of the runs so far into docs/performance.md."`
	PGO     struct{} `cmd:"" name:"pgo" help:"Write a profile of the workloads to cmd/weir/default.pgo."`
	Floor   struct {
		Input string `arg:""`
	} `cmd:"" hidden:""`
}

func main() {
	log.SetFlags(log.Ltime)
	var workloadNames, engineNames []string
	for _, w := range workloads(1) {
		workloadNames = append(workloadNames, w.name)
	}
	for _, e := range engines() {
		engineNames = append(engineNames, e.name)
	}
	var o options
	parsed := kong.Parse(&o, kong.Name("bench"),
		kong.Vars{"stress": stressNames(), "workloads": strings.Join(workloadNames, ","), "engines": strings.Join(engineNames, ",")})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, strings.Fields(parsed.Command())[0], o)
	stop()
	parsed.FatalIfErrorf(err)
}

func run(ctx context.Context, command string, o options) (err error) {
	switch command {
	case "floor":
		return runFloor(ctx, o.Brokers, o.Floor.Input)
	case "report":
		return o.publish(ctx)
	}
	r := &rig{options: o}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := errors.Join(os.MkdirAll(o.Dir, 0o755), r.open(ctx)); err != nil {
		return err
	}
	if command != "all" {
		return r.do(ctx, command)
	}
	// One failure should not cost the other figures.
	for _, command := range []string{"compare", "workers", "forty", "live", "query", "page", "idle", "ingest", "postgres", "takeover", "handover", "backfill", "restart", "tenfold", "memory", "stress", "changes"} {
		if err = errors.Join(err, r.do(ctx, command)); ctx.Err() != nil {
			return err
		}
	}
	return errors.Join(err, o.publish(ctx))
}

func (r *rig) do(ctx context.Context, command string) error {
	switch command {
	case "prepare":
		r.Keep = true
		return r.prepare(ctx)
	case "compare":
		failures := r.compare(ctx)
		_, _, err := r.report()
		return errors.Join(failures, err)
	case "stress":
		failures := r.measureStress(ctx)
		_, _, err := r.report()
		return errors.Join(failures, err)
	case "pgo":
		return r.renewProfile(ctx)
	case "workers":
		return r.measureWorkers(ctx)
	case "forty":
		return r.measureForty(ctx)
	case "tenfold":
		return r.measureTenfold(ctx)
	case "live":
		return r.compareLive(ctx)
	case "query":
		return r.tryLive(ctx, measureQuery)
	case "page":
		return r.measurePage(ctx)
	case "idle":
		return r.tryLive(ctx, measureIdle)
	case "takeover":
		return r.tryLive(ctx, measureTakeover)
	case "backfill":
		return r.measureBackfill(ctx)
	case "handover":
		return r.measureHandover(ctx)
	case "ingest":
		return r.measureIngest(ctx)
	case "postgres":
		return r.measurePostgres(ctx)
	case "changes":
		return r.measureChanges(ctx)
	case "restart":
		return r.measureRestart(ctx)
	default:
		return r.measureMemory(ctx)
	}
}
