// Package postgres keeps a node's rows in a table of PostgreSQL, exactly once.
//
// The sender's position is a row of the table weir_positions, which changes in the same transaction as the rows.
// That row also names its owner. Whoever opens the target takes it over, and the old owner's next transaction fails.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/internal/connect/send"
)

const (
	connectTimeout = 10 * time.Second
	// workTimeout ends the wait for a server that is gone without a word. It has to cover building an index.
	workTimeout = 15 * time.Minute
	// leastVersion is the first with unique indexes in which nulls are equal.
	leastVersion = 15
)

type sender struct {
	*send.Link
	conn  *pgx.Conn
	table *table
	owner string

	inTransaction bool      // between calls only while the table is filled anew
	sweeps        bool      // that transaction ends by deleting the rows that it has not written
	stored        []int64   // the offsets in weir_positions
	storedAt      time.Time // when they were written
}

// Check refuses a URL that could never be used.
func Check(url string) error {
	_, err := parse(url)
	return err
}

func parse(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil { // its message quotes the URL, and cannot find the password in a malformed one
		return nil, errors.New("the URL is not valid, or names a file that cannot be read; in a password, characters such as / # ? and % must be percent-encoded")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // it leaves nothing in the session, which a pooler may swap
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "weir")
	return config, nil
}

// Open implements send.Opener.
func Open(ctx context.Context, l *send.Link) (send.Target, error) {
	if l.Previews() {
		return preview{l}, nil
	}
	config, err := parse(l.Target.URL)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	s := &sender{Link: l, owner: rand.Text()}
	if s.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return nil, err
	}
	if err := s.takeOver(ctx); err != nil {
		s.Close()
		return nil, withDetail(err)
	}
	return s, nil
}

// Close rolls back what is not committed.
func (s *sender) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx) // the server notices either way
}

func (s *sender) exec(ctx context.Context, sql string, args ...any) error {
	_, err := s.conn.Exec(ctx, sql, args...)
	return err
}

// Send writes a run in one transaction. A table that is filled anew gets all its runs in one, so readers see the old rows until then.
func (s *sender) Send(ctx context.Context, run *send.Run) error {
	if len(run.Rows) == 0 && !s.inTransaction && !s.positionIsDue() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	return withDetail(s.write(ctx, run))
}

func (s *sender) write(ctx context.Context, run *send.Run) error {
	refilling := s.inTransaction
	if !refilling {
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	if err := s.storePosition(ctx, run.CaughtUp); err != nil {
		return err
	}
	taken := len(run.Rows)
	refuse := func(row *send.Row, cause error) {
		s.Refuse(row, cause)
		taken--
	}
	for _, change := range s.table.changes(run.Rows, refuse) {
		apply := func(rows []*send.Row) error { return s.attempt(ctx, change.sql, s.table.arrays(change.columns, rows)) }
		if err := send.Isolate(change.rows, apply, refuse); err != nil {
			return err
		}
	}
	if run.Holding = refilling && !run.CaughtUp; !run.Holding {
		if err := s.WriteRejects(ctx); err != nil {
			return err
		}
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	s.Sent(taken)
	run.Rows = nil
	return nil
}

// attempt runs a statement, and undoes it alone if its rows are at fault.
func (s *sender) attempt(ctx context.Context, sql string, args []any) error {
	if err := s.exec(ctx, "savepoint attempt"); err != nil {
		return err
	}
	err := s.exec(ctx, sql, args...)
	switch {
	case err == nil:
		return s.exec(ctx, "release attempt")
	case blamesRows(err):
		return cmp.Or(s.exec(ctx, "rollback to attempt; release attempt"), error(send.Refusal{Err: withDetail(err)}))
	}
	return err
}

func blamesRows(err error) bool {
	refused, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return false
	}
	switch refused.Code {
	case "21000", // two keys that differ in JSON are equal in the table
		"54000", // a key is too long for its index
		"P0001": // a trigger has raised an exception
		return true
	}
	const badData, brokenConstraint = "22", "23"
	return strings.HasPrefix(refused.Code, badData) || strings.HasPrefix(refused.Code, brokenConstraint)
}

// withDetail adds what the server says besides its message.
func withDetail(err error) error {
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && refused.Detail+refused.Hint != "" {
		return fmt.Errorf("%w: %s", err, send.Clip(strings.TrimSpace(refused.Detail+" "+refused.Hint), 300))
	}
	return err
}

// A preview tells what would be written.
type preview struct{ *send.Link }

func (p preview) Send(_ context.Context, run *send.Run) error {
	if len(run.Rows) > 0 {
		p.Preview(fmt.Sprintf("%d of its records, for the table %s", len(run.Rows), strings.TrimPrefix(p.Target.Schema+"."+p.Target.Table, ".")))
	}
	run.Rows = nil
	return nil
}

func (preview) Close() {}
