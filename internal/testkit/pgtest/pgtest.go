// Package pgtest gives a test a PostgreSQL server of its own, on loopback.
package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Host is the part of a test that a server needs, so that the benchmark can have one too.
type Host interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// A Server has the database "postgres", and trusts the superuser of that name.
type Server struct {
	Port int
	URL  string

	t        Host
	bin, dir string
	settings []string
	process  *exec.Cmd
	exited   chan struct{}
}

// Start returns once the server answers, and skips the test if PostgreSQL is not installed. Settings are like "wal_level=logical".
func Start(t Host, settings ...string) *Server {
	t.Helper()
	s := &Server{t: t, bin: programs(t), settings: settings}
	var err error
	s.dir, err = os.MkdirTemp("", "pgtest-") // the server's user could not enter t.TempDir
	s.must(err)
	t.Cleanup(func() {
		s.Crash()
		_ = os.RemoveAll(s.dir)
	})
	s.must(giveToServer(s.dir))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.Port = listener.Addr().(*net.TCPAddr).Port
	s.URL = fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", s.Port)
	out, err := s.command("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if s.must(listener.Close()); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Restart()
	return s
}

// programs finds their folder. Debian keeps it off the PATH.
func programs(t Host) string {
	t.Helper()
	if installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(installed) > 0 {
		return filepath.Dir(installed[len(installed)-1])
	}
	path, err := exec.LookPath("initdb")
	if err != nil {
		t.Skipf("PostgreSQL is not installed")
	}
	return filepath.Dir(path)
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	c := exec.Command(filepath.Join(s.bin, program), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	c.Dir, c.SysProcAttr = s.dir, serverAttributes()
	return c
}

// Crash stops the server without a checkpoint or a word to its clients, so that it has to recover from its log.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // it may have exited already
		<-s.exited
		s.process = nil
	}
}

// Restart crashes the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Crash()
	args := []string{"-h", "127.0.0.1", "-p", fmt.Sprint(s.Port), "-k", ""}
	// Tests crash the server and not the machine, so nothing has to reach the disk.
	for _, setting := range append([]string{"fsync=off", "timezone=UTC"}, s.settings...) {
		args = append(args, "-c", setting)
	}
	var log strings.Builder
	process, exited := s.command("postgres", args...), make(chan struct{})
	process.Stderr = &log
	s.must(process.Start())
	s.process, s.exited = process, exited
	go func() {
		defer close(exited)
		_ = process.Wait()
	}()
	for deadline := time.Now().Add(time.Minute); ; {
		_, err := s.TryQuery("select")
		if err == nil {
			return
		}
		select {
		case <-exited:
			s.t.Fatalf("postgres exited:\n%s", &log)
		case <-time.After(20 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("postgres does not answer: %v", err)
		}
	}
}

// Query runs statements on a new connection, and returns the last one's rows as "psql -At" prints them, but with NULL spelled out.
func (s *Server) Query(sql string) []string {
	s.t.Helper()
	rows, err := s.TryQuery(sql)
	s.must(err)
	return rows
}

// TryQuery is Query for statements that may fail.
func (s *Server) TryQuery(sql string) (rows []string, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.URL)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil || len(results) == 0 {
		return nil, err
	}
	for _, row := range results[len(results)-1].Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = string(cell); cell == nil {
				cells[i] = "NULL"
			}
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows, nil
}
