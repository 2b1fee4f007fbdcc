//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	eventPartitions   = 4
	receiptPartitions = 3
	accountPartitions = 2
	loadTick          = 20 * time.Millisecond
	eventsPerTick     = 8

	epoch, step = 1_700_000_000_000, 25 // milliseconds of event time
)

// A workload is a job in which nothing depends on the clock or on rounding.
type workload struct {
	sources, streams, reports, views, alerts string          // besides those that all have
	results                                  map[string]view // by node
	never                                    []string        // the nodes that must not write a single record
}

var (
	aggregatesOnly = workload{}
	everyOperator  = workload{
		streams: `
  firsts:
    from: events
    steps:
      - dedupe: {by: [user], within: 3s}
      - select: [id, user]
  settled:
    from: events
    steps:
      - select: [id, user]
      - join: {with: receipts, by: [id], within: 2s, kind: full}
    to: JOB.settled`,
		reports: `
  visits:
    from: events
    by: [user]
    window: {session: 2s}
    columns: {events: count(*), first: "arg_min(id, ts)"}
  busiest:
    from: events
    by: {bracket: amount // 200}
    window: {size: 20s, every: 8s}
    columns: {users: count(distinct user)}
    order: users desc
    limit: 3
  leaders:
    from: events
    by: [user]
    columns: {spent: sum(amount)}
    order: spent desc
    limit: 20
  shares:
    from: settled
    by: {till: paid % 40}
    window: 2s
    columns: {rows: count(*), share: rows / sum(rows) over (), before: "lag(rows, interval '4 seconds')"}`,
		sources: `
  accounts: {changes: upsert, key: id, fields: {id: int, branch: int}}`,
		// Each event moves money from its user to one of the accounts.
		views: `
views:
  credits: select amount % 50 as account, sum(id) as credit from events group by account
  debits: select user[2:]::int as account, sum(id) as debit from events group by account
  balances: select account, coalesce(credit, 0) - coalesce(debit, 0) as balance from credits full join debits using (account)
  branches: select branch, sum(balance) as balance, min(account) as first from balances left join accounts on account = id group by branch
  richest: select account, balance from balances order by balance desc, account limit 5
  leak: select sum(balance) as total from branches having total <> 0`,
		alerts: `
alerts:
  unused: {from: shares, when: rows = 0, for: 2, remember: 6s}`,
		results: map[string]view{
			"firsts": every, "settled": every, "visits": every, "busiest": every, "leaders": latest, "shares": every, "unused": every,
			"balances": latest, "branches": latest, "richest": latest,
		},
		never: []string{"leak"},
	}
)

func (w workload) job(name string) string {
	return strings.ReplaceAll(`name: JOB
sources:
  events:
    fields: {ts: {type: time, layout: unix_ms}, id: int, user: string, amount: int, code: string}
    time: ts
    lateness: 1s
    idle: never
  receipts:
    fields: {ts: {type: time, layout: unix_ms}, id: int, paid: int}
    time: ts
    lateness: 2s
    idle: never`+w.sources+`
streams:
  copies:
    from: events
    steps:
      - set: {status: cast(code as int)}
      - select: [id, user, status]
    key: user
    to: JOB.copies`+w.streams+`
reports:
  windows:
    from: events
    by: [user]
    window: 5s
    columns: {events: count(*), ids: sum(id), least: min(amount), most: max(amount)}
  overall:
    from: copies
    by: [status]
    window: 2s
    emit: updates
    columns: {events: count(*), ids: sum(id)}
  totals:
    from: events
    by: [user]
    columns: {events: count(*), ids: sum(id)}
  takings:
    from: receipts
    columns: {paid: sum(paid)}`+w.reports+w.views+w.alerts, "JOB", name)
}

// event makes the record with an ID. A few are late, malformed, from the future or fail a cast.
func event(id int64, random *rand.Rand) []byte {
	ts, code := epoch+id*step-random.Int64N(900), fmt.Sprint(200+random.IntN(3))
	switch random.IntN(100) {
	case 0:
		return fmt.Appendf(nil, `{"id":%d,`, id)
	case 1:
		ts -= 1000 + random.Int64N(10_000)
	case 2:
		ts *= 4
	case 3:
		code = "none"
	}
	user := random.IntN(1 + random.IntN(500)) // some are hot
	return fmt.Appendf(nil, `{"ts":%d,"id":%d,"user":"u%d","amount":%d,"code":%q}`, ts, id, user, random.IntN(1000), code)
}

// receipt makes the record that may answer an event. Some come too long after it, and some are late.
func receipt(id int64, random *rand.Rand) []byte {
	return fmt.Appendf(nil, `{"ts":%d,"id":%d,"paid":%d}`, epoch+id*step+random.Int64N(2400), id, random.IntN(1000))
}

// account moves an account to a branch, or else deletes it.
func account(id int64, random *rand.Rand) []byte {
	if random.IntN(5) == 0 {
		return nil
	}
	return fmt.Appendf(nil, `{"id":%d,"branch":%d}`, id, random.IntN(6))
}

// startLoad creates the workloads' topics and writes to them steadily. stop returns how many events it wrote.
func (s *site) startLoad(seed uint64) (stop func() int) {
	s.createTopic("events", eventPartitions)
	s.createTopic("receipts", receiptPartitions)
	s.createTopic("accounts", accountPartitions)
	producer := s.connect(kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))
	ctx, cancel := context.WithCancel(s.ctx)
	var writer sync.WaitGroup
	var written int64
	writer.Go(func() {
		random := rand.New(rand.NewPCG(seed, 0))
		write := func(topic string, partition int, key int64, value []byte) {
			record := &kgo.Record{Topic: s.prefix + topic, Partition: int32(partition), Key: fmt.Append(nil, key), Value: value}
			producer.Produce(s.ctx, record, func(_ *kgo.Record, err error) {
				if err != nil {
					s.abandon(fmt.Errorf("writing the load: %w", err))
				}
			})
		}
		for tick := time.Tick(loadTick); ctx.Err() == nil; <-tick {
			for range eventsPerTick {
				if write("events", int(written%eventPartitions), written, event(written, random)); random.IntN(2) == 0 {
					write("receipts", random.IntN(receiptPartitions), written, receipt(written, random))
				}
				written++
			}
			id := random.Int64N(80)
			write("accounts", int(id%accountPartitions), id, account(id, random))
		}
	})
	s.Cleanup(func() {
		writer.Wait()
		producer.Close()
	})
	// A job has read an empty topic before it has even started.
	s.await(func(ctx context.Context) error {
		ends, err := s.ends(ctx, "events")
		if err == nil && ends[0] == 0 {
			return errors.New("the load has not begun")
		}
		return err
	})
	return func() int {
		cancel()
		writer.Wait()
		s.must(producer.Flush(s.ctx))
		return int(written)
	}
}

// An outcome is all that consumers can rely on of a finished workload, by kind of result.
type outcome map[string][]string

func (s *site) outcomeOf(w workload, job string) outcome {
	overall := s.read(job + ".overall")
	o := outcome{
		"stream rows":         every(s.read(job + ".copies")),
		"final rows":          every(s.read(job + ".windows")),
		"finals after update": finals(overall),
		"windows' last rows":  latest(overall),
		"totals' last rows":   slices.Concat(latest(s.read(job+".totals")), latest(s.read(job+".takings"))),
		"rejects":             rejects(s.read(job + ".rejects")),
	}
	for node, show := range w.results {
		o["rows of "+node] = show(s.read(job + "." + node))
	}
	for _, node := range w.never {
		s.expect(job+"."+node, every)
	}
	return o
}

// undisturbed runs one instance, left in peace, over all the events.
func (s *site) undisturbed(w workload, events int) outcome {
	began := time.Now()
	s.instance("calm", w.job("calm")).drain()
	s.Logf("the undisturbed run took %.1fs for %d events", time.Since(began).Seconds(), events)
	calm := s.outcomeOf(w, "calm")

	// Two empty outcomes would be equal too, so account for every event.
	rejected := map[string]int{}
	for _, line := range calm["rejects"] {
		rejected[strings.Fields(line)[0]]++
	}
	if copied := len(calm["stream rows"]); copied+rejected["decode"]+rejected["future"]+rejected["eval"] != events {
		s.Fatalf("of %d events, the undisturbed run copied %d and rejected %v", events, copied, rejected)
	}
	for kind, lines := range calm {
		if len(lines) == 0 {
			s.Fatalf("the undisturbed run has no %s", kind)
		}
	}
	s.Logf("%d events, %d final rows, rejects: %v", events, len(calm["final rows"]), rejected)
	return calm
}

func (o outcome) differenceFrom(want outcome) error {
	var differences []error
	for kind := range want {
		differences = append(differences, compare(kind, o[kind], want[kind]))
	}
	return errors.Join(differences...)
}
