package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/lang/plan"
)

// The layout of weir_positions is a stored format.
const positionsLayout = `(
	table_name text, topic text, topic_id text,
	key text[], changing boolean not null, offsets bigint[] not null, owner text not null, caught_up timestamptz not null,
	primary key (table_name, topic, topic_id))`

// lockSpace is "weir" in ASCII, the first key of the advisory locks. The second names a table and a topic, or is 0 for creating things.
const lockSpace = 0x77656972

func (s *sender) lockKey() int32 {
	return int32(plan.Fingerprint(s.table.name, s.Term.Topic.Name)%math.MaxInt32) + 1
}

// begin takes the lock by which a later owner finds this transaction. A wait for any lock is short,
// so that it is reported, and so that readers do not queue up behind it.
func (s *sender) begin(ctx context.Context) error {
	s.inTransaction = true
	return s.exec(ctx, fmt.Sprintf(`begin isolation level read committed; set constraints all immediate;
		set local lock_timeout = '10s'; set local idle_in_transaction_session_timeout = '5min';
		select pg_advisory_xact_lock(%d, %d)`, lockSpace, s.lockKey()))
}

func (s *sender) commit(ctx context.Context) error {
	if s.sweeps { // the rows that this transaction has written are no older than it
		if err := s.exec(ctx, "delete from "+s.table.name+" where age(xmin) > 0"); err != nil {
			return err
		}
	}
	s.inTransaction, s.sweeps = false, false
	return s.exec(ctx, "commit")
}

// A position is a row of weir_positions.
type position struct {
	Topic, TopicID string
	Key            []string // nil where rows are only inserted
	Changing       bool
	Offsets        []int64
	Behind         float64 // seconds since it last had all of the topic
}

// takeOver prepares the table, makes this sender the owner of its position, and moves the cursors there.
func (s *sender) takeOver(ctx context.Context) error {
	var version int
	var schema string
	err := s.conn.QueryRow(ctx, `select current_setting('server_version_num')::int / 10000, coalesce(current_schema(), 'public')`).Scan(&version, &schema)
	if err != nil {
		return err
	}
	if version < leastVersion {
		return fmt.Errorf("the server is PostgreSQL %d, and Weir needs %d or later", version, leastVersion)
	}
	s.table = newTable(s.Link, cmp.Or(s.Target.Schema, schema))
	// An old owner may be frozen in the middle of a transaction.
	err = s.exec(ctx, `select pg_terminate_backend(pid) from pg_locks
		where locktype = 'advisory' and granted and classid = $1::int::oid and objid = $2::int::oid and objsubid = 2
		and database = (select oid from pg_database where datname = current_database())`, lockSpace, s.lockKey())
	if err != nil {
		return err
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	if err := s.createTables(ctx); err != nil {
		return err
	}
	rows, _ := s.conn.Query(ctx, `select topic, topic_id, key, changing, offsets, extract(epoch from now() - caught_up)::float8
		from `+s.table.positions+` where table_name = $1 order by caught_up`, s.table.bare) // its error comes with the rows
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[position])
	if err != nil {
		return err
	}
	refill, err := s.resume(ctx, all)
	if err != nil || refill {
		return err
	}
	return s.commit(ctx)
}

// createTables asks first, since even "if not exists" needs the right to create.
func (s *sender) createTables(ctx context.Context) error {
	t := s.table
	var hasSchema, hasPositions, hasTable bool
	err := s.conn.QueryRow(ctx, `select to_regnamespace($1) is not null, to_regclass($2) is not null, to_regclass($3) is not null`,
		t.schema, t.positions, t.name).Scan(&hasSchema, &hasPositions, &hasTable)
	if err != nil || hasPositions && hasTable {
		return err
	}
	statements := []string{fmt.Sprintf("select pg_advisory_xact_lock(%d, 0)", lockSpace)}
	if !hasSchema {
		statements = append(statements, "create schema if not exists "+t.schema)
	}
	if !hasPositions {
		statements = append(statements, "create table if not exists "+t.positions+positionsLayout)
	}
	if !hasTable {
		statements = append(statements, "create table if not exists "+t.name+" ()")
	}
	for _, sql := range statements {
		if err := s.exec(ctx, sql); err != nil {
			return err
		}
	}
	if hasTable {
		return nil
	}
	// A table that was dropped has lost the rows that its positions stand for. One that has columns by now is another sender's work.
	return s.exec(ctx, `delete from `+t.positions+` where table_name = $1
		and not exists (select from pg_attribute where attrelid = $2::text::regclass and attnum > 0)`, t.bare, t.name)
}

// resume reports whether the table is being filled anew.
func (s *sender) resume(ctx context.Context, all []position) (refill bool, _ error) {
	t, topic, id := s.table, s.Term.Topic, relay.TopicID(s.Term.Topic)
	var last *position // of a topic of this name
	shared := false
	for i, p := range all {
		if p.Topic != topic.Name {
			shared = true
		} else if last == nil || last.TopicID != id {
			last = &all[i]
		}
	}
	var offsets []int64
	if last != nil && last.TopicID == id {
		offsets = last.Offsets
	}
	if last != nil && t.mirrors && !last.Changing {
		return false, fmt.Errorf("%s holds the history of an earlier version of the node, whose rows now change; name another table, or drop it", t.name)
	}
	if refill = last != nil && t.mirrors && s.mayHaveStrays(last); refill {
		offsets = nil
		if err := s.exec(ctx, `delete from `+t.positions+` where table_name = $1 and topic = $2`, t.bare, topic.Name); err != nil {
			return false, err
		}
	}
	if s.sweeps = refill && !shared; s.sweeps && !slices.Equal(last.Key, t.key) { // the old rows would not fit the new index
		if err := s.exec(ctx, "delete from "+t.name); err != nil {
			return false, err
		}
	}
	var earlierKey []string
	if last != nil {
		earlierKey = last.Key
	}
	if err := t.migrate(ctx, s.conn, earlierKey); err != nil {
		return false, err
	}
	for i, c := range s.Term.Cursors {
		if c.Next = c.Start; i < len(offsets) {
			c.Next = offsets[i]
		}
		c.Done, s.stored = c.Next, append(s.stored, c.Next)
	}
	return refill, s.exec(ctx, `insert into `+t.positions+` values ($1, $2, $3, $4, $5, $6, $7, now())
		on conflict (table_name, topic, topic_id) do update set key = $4, changing = $5, offsets = $6, owner = $7`,
		t.bare, topic.Name, id, t.key, t.mirrors, s.stored, s.owner)
}

// mayHaveStrays reports whether the table may hold rows for which no tombstone will come: the topic is new, the key
// is another, or compaction may have removed tombstones that were not read yet.
func (s *sender) mayHaveStrays(p *position) bool {
	unread := slices.ContainsFunc(s.Term.Cursors, func(c *relay.Cursor) bool { return int(c.Index) >= len(p.Offsets) || p.Offsets[c.Index] < c.Stable })
	return p.TopicID != relay.TopicID(s.Term.Topic) || !slices.Equal(p.Key, s.table.key) ||
		unread && p.Behind > s.Term.Topic.DeleteRetention.Seconds()
}

// positionIsDue is true if the cursors have passed records without rows. An idle sender also notes now and then that it is up to date.
func (s *sender) positionIsDue() bool {
	moved := slices.ContainsFunc(s.Term.Cursors, func(c *relay.Cursor) bool { return c.Next != s.stored[c.Index] })
	return moved || time.Since(s.storedAt) > time.Minute
}

var errFenced = errors.New("another instance has taken over the table, or its position in weir_positions was changed")

// storePosition fails unless the position is still this sender's, and where it left it.
func (s *sender) storePosition(ctx context.Context, caughtUp bool) error {
	next := make([]int64, len(s.stored))
	for i, c := range s.Term.Cursors {
		next[i] = c.Next
	}
	updated, err := s.conn.Exec(ctx, `update `+s.table.positions+` set offsets = $1, caught_up = case when $2 then now() else caught_up end
		where table_name = $3 and owner = $4 and offsets = $5`, next, caughtUp, s.table.bare, s.owner, s.stored)
	if err == nil && updated.RowsAffected() != 1 {
		err = errFenced
	}
	s.stored, s.storedAt = next, time.Now()
	return err
}
