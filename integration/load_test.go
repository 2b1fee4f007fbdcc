//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	eventPartitions = 4
	loadTick        = 20 * time.Millisecond
	eventsPerTick   = 8
)

// eventsJob has a node of every kind, and nothing that depends on the clock or on rounding.
func eventsJob(name string) string {
	return "name: " + name + `
sources:
  events:
    fields: {ts: {type: time, layout: unix_ms}, id: int, user: string, amount: int, code: string}
    time: ts
    lateness: 1s
    idle: never
streams:
  copies:
    from: events
    steps:
      - set: {status: cast(code as int)}
      - select: [id, user, status]
    key: user
    to: ` + name + `.copies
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
`
}

// event makes the record with an ID. A few are late, malformed, from the future or fail a cast.
func event(id int64, random *rand.Rand) []byte {
	const epoch, step = 1_700_000_000_000, 25 // milliseconds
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

// startLoad creates the topic of eventsJob and writes to it steadily. stop returns how many records it wrote.
func (s *site) startLoad(seed uint64) (stop func() int) {
	s.createTopic("events", eventPartitions)
	producer := s.connect(kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))
	ctx, cancel := context.WithCancel(s.ctx)
	var writer sync.WaitGroup
	var written int64
	writer.Go(func() {
		random := rand.New(rand.NewPCG(seed, 0))
		for tick := time.Tick(loadTick); ctx.Err() == nil; <-tick {
			for range eventsPerTick {
				record := &kgo.Record{
					Topic: s.prefix + "events", Partition: int32(written % eventPartitions),
					Key: fmt.Append(nil, written), Value: event(written, random),
				}
				written++
				producer.Produce(s.ctx, record, func(_ *kgo.Record, err error) {
					if err != nil {
						s.abandon(fmt.Errorf("writing the load: %w", err))
					}
				})
			}
		}
	})
	s.Cleanup(func() {
		writer.Wait()
		producer.Close()
	})
	return func() int {
		cancel()
		writer.Wait()
		s.must(producer.Flush(s.ctx))
		return int(written)
	}
}

// An outcome is all that consumers can rely on of a finished eventsJob, by kind of result.
type outcome map[string][]string

func (s *site) outcomeOf(job string) outcome {
	overall := s.read(job + ".overall")
	return outcome{
		"stream rows":         every(s.read(job + ".copies")),
		"final rows":          every(s.read(job + ".windows")),
		"finals after update": finals(overall),
		"windows' last rows":  latest(overall),
		"totals' last rows":   latest(s.read(job + ".totals")),
		"rejects":             rejects(s.read(job + ".rejects")),
	}
}

// undisturbed runs one instance, left in peace, over all the events.
func (s *site) undisturbed(events int) outcome {
	s.instance("calm", eventsJob("calm")).drain()
	calm := s.outcomeOf("calm")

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
