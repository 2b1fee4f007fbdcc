package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"

	"github.com/weir/weir/internal/testkit/pgtest"
)

const (
	postgresKeys = 1_000_000

	postgresJob = `
name: upserts
sources:
  calls: {fields: {user: string, bytes: int, ms: float}}
reports:
  users:
    from: calls
    by: [user]
    columns: {calls: count(*), bytes: sum(bytes), slowest: max(ms)}
`
)

// measurePostgres upserts a row for each key into an empty table, and then a changed one. The job has written them all
// before its sender starts, so that the figures are the sender's and the database's alone.
func (r *rig) measurePostgres(ctx context.Context) (err error) {
	defer func() {
		if fault, ok := recover().(serverFault); ok {
			err = fault
		}
	}()
	db := pgtest.Start(serverHost{r}, "fsync=on")
	if err := r.connect(ctx); err != nil {
		return err
	}
	prefix, keys := fmt.Sprintf("bench-postgres-%d.", os.Getpid()), scaled(postgresKeys, r.Scale)
	dir := filepath.Join(r.Dir, prefix+"files")
	r.atClose(func() error { return errors.Join(r.deleteTopics(context.Background(), prefix), os.RemoveAll(dir)) })
	if err := errors.Join(os.MkdirAll(dir, 0o755), r.createTopics(ctx, prefix+"calls")); err != nil {
		return err
	}
	drain := func(job string) (*process, error) {
		cmd := exec.CommandContext(ctx, r.Weir, "run", "--drain")
		cmd.Env = []string{"WEIR_JOB_YAML=" + job, "WEIR_BROKERS=" + r.Brokers, "WEIR_PREFIX=" + prefix, "WEIR_STATE_DIR=" + dir, "WEIR_HTTP_ADDR=127.0.0.1:0"}
		return startProcess(cmd, filepath.Join(dir, "log"))
	}
	for pass, what := range []string{"new", "changed"} {
		if err := r.produce(ctx, prefix+"calls", byUser(keys, 0).data.table()); err != nil {
			return err
		}
		weir, err := drain(postgresJob)
		if err == nil {
			err = weir.wait()
		}
		if err != nil {
			return err
		}
		before := sessionsCPU(db)
		took, err := timeSending(ctx, db.URL, func() (_ *process, err error) {
			weir, err = drain(postgresJob + "    send: {postgres: '" + db.URL + "'}\n")
			return weir, err
		})
		if err != nil {
			return err
		}
		serverCPU, each := sessionsCPU(db)-before, 1e6/float64(keys)
		want := []string{fmt.Sprintf("%d|%d|%[2]d", keys, pass+1)}
		if got := db.Query("select count(*), min(calls), max(calls) from users"); !slices.Equal(got, want) {
			return fmt.Errorf("the table has %v as its rows and their least and most calls, and should have %v", got, want)
		}
		name := "PostgreSQL, upserts of " + what + " rows: "
		if err := r.record(
			figure(name+"rate", float64(keys)/took.Seconds(), "a second"),
			figure(name+"Weir's CPU, with its start", (weir.cmd.ProcessState.UserTime()+weir.cmd.ProcessState.SystemTime()).Seconds()*each, "µs a row"),
			figure(name+"the CPU of the server's sessions", serverCPU*each, "µs a row"),
		); err != nil {
			return err
		}
	}
	return nil
}

// sessionsCPU is the seconds that the server's ended sessions have taken.
func sessionsCPU(db *pgtest.Server) float64 {
	const ticksPerSecond = 100
	pid, _ := strconv.Atoi(db.Query(`select split_part(pg_read_file('postmaster.pid'), E'\n', 1)`)[0]) // a wrong one fails below
	server, err := procfs.NewProc(pid)
	var stat procfs.ProcStat
	if err == nil {
		stat, err = server.Stat()
	}
	if err != nil {
		panic(serverFault{err})
	}
	return float64(stat.CUTime+stat.CSTime) / ticksPerSecond
}

// timeSending measures from when a new sender takes over its position to when it last moves it.
func timeSending(ctx context.Context, url string, start func() (*process, error)) (time.Duration, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close(ctx) }()
	position := func() (text string) {
		_ = conn.QueryRow(ctx, "select owner || offsets::text from weir_positions").Scan(&text) // at first there is no such table
		return text
	}
	last, changes := position(), []time.Time{}
	weir, err := start()
	if err != nil {
		return 0, err
	}
	defer weir.kill()
	err = poll(ctx, 20*time.Millisecond, func() (bool, error) {
		exited := weir.alive() != nil
		if now := position(); now != last {
			last, changes = now, append(changes, time.Now())
		}
		return exited, nil
	})
	if err := errors.Join(err, weir.wait()); err != nil {
		return 0, err
	}
	if len(changes) < 2 {
		return 0, errors.New("the rows were sent too quickly to be timed; raise --scale")
	}
	return changes[len(changes)-1].Sub(changes[0]), nil
}

// A serverHost lets the tests' PostgreSQL run for the benchmark. What would end a test panics with a serverFault.
type serverHost struct{ rig *rig }

type serverFault struct{ error }

func (serverHost) Helper()                            {}
func (serverHost) Fatalf(format string, args ...any)  { panic(serverFault{fmt.Errorf(format, args...)}) }
func (h serverHost) Skipf(format string, args ...any) { h.Fatalf(format, args...) }

func (h serverHost) Cleanup(cleanup func()) {
	h.rig.atClose(func() error { cleanup(); return nil })
}
