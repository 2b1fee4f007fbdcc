package relay

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
)

// A witness hands out the terms in which it is opened, and copies nothing.
type witness chan *Term

func (witness) Owns(kafka.Offset, kafka.Topic) bool  { return true }
func (witness) Failed(context.Context, *Term, error) {}
func (witness) Copy(context.Context) (bool, error)   { return false, nil }
func (witness) Close()                               {}

func (w witness) Open(_ context.Context, t *Term) (Copier, error) {
	w <- t
	return w, nil
}

// firstTerm starts a relay of a new topic, whose group has the same name.
func firstTerm(t *testing.T, partitions int32) (*Term, *kafka.Cluster) {
	t.Helper()
	o := Options{Conn: []kgo.Opt{kgo.SeedBrokers(kafkatest.Brokers(t)...)}, SessionTimeout: 6 * time.Second, Logger: slog.New(slog.DiscardHandler)}
	cluster, err := kafka.Connect(t.Context(), o.Conn, o.Logger)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	name, opened, gauge := kafkatest.Prefix(t)+"rows", make(witness, 10), prometheus.NewGauge(prometheus.GaugeOpts{})
	if _, err := cluster.EnsureTopic(t.Context(), name, kafka.Results, partitions); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(Start([]Route{{Destination: opened, Topic: name, Group: name, Every: time.Hour, Failures: gauge, Lost: gauge, Lag: gauge}}, o).Close)
	return <-opened, cluster
}

func TestOffsetsOfOverAMebibyteAreCommitted(t *testing.T) {
	const partitions = 300
	term, cluster := firstTerm(t, partitions)
	var cursors []*Cursor
	want := map[kafka.Partition]kafka.Offset{}
	for index := range int32(partitions) {
		offset := kafka.Offset{At: int64(index), Metadata: strings.Repeat(".", 3800)}
		cursors, want[kafka.Partition{Topic: term.Group, Index: index}] = append(cursors, &Cursor{Partition: kafka.Partition{Index: index}, Offset: offset}), offset
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := term.Commit(ctx, cursors...); err != nil {
		t.Fatal(err)
	}
	if got, err := cluster.LastCommitted(ctx, term.Group); err != nil || !maps.Equal(got, want) {
		t.Errorf("the group has other offsets, %d of them: %v", len(got), err)
	}
}

func TestAnEarlierGenerationCannotCommit(t *testing.T) {
	current, cluster := firstTerm(t, 1)
	name := current.Group
	if err := current.Commit(t.Context(), &Cursor{Offset: kafka.Offset{At: 3}}); err != nil {
		t.Fatal(err)
	}
	stale := &Term{relay: current.relay, client: current.client, member: current.member, generation: current.generation - 1}
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if err := stale.Commit(ctx, &Cursor{Offset: kafka.Offset{At: 7}}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if offsets, err := cluster.LastCommitted(t.Context(), name); err != nil || offsets[kafka.Partition{Topic: name}].At != 3 {
		t.Errorf("the group has %v, %v", offsets, err)
	}
}

func TestAGroupThatRefusesItsMemberIsAFailure(t *testing.T) {
	fake := kafkatest.StartFake(t, kfake.SeedTopics(1, "rows"))
	fake.ControlKey(kmsg.JoinGroup.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		response := request.ResponseKind().(*kmsg.JoinGroupResponse)
		response.ErrorCode = kerr.GroupAuthorizationFailed.Code
		return response, nil, true
	})
	o := Options{Conn: []kgo.Opt{kgo.SeedBrokers(fake.ListenAddrs()...)}, SessionTimeout: 6 * time.Second, Logger: slog.New(slog.DiscardHandler)}
	failing, other := prometheus.NewGauge(prometheus.GaugeOpts{Name: "failing"}), prometheus.NewGauge(prometheus.GaugeOpts{})
	defer Start([]Route{{Destination: make(witness), Topic: "rows", Group: "group", Failures: other, Lost: other, Lag: other, Failing: failing}}, o).Close()
	for deadline := time.Now().Add(30 * time.Second); testutil.ToFloat64(failing) != 1; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no metric shows it")
		}
	}
}
