package sweep_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/kafka/sweep"
)

// A key that is written between the scan and its tombstone stays, also where the keys take several passes.
func TestOnlyStaleRowsGo(t *testing.T) {
	fake, ctx := kafkatest.StartFake(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "rows")), t.Context()
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	conn := []kgo.Opt{kgo.SeedBrokers(fake.ListenAddrs()...)}
	cluster, err := kafka.Connect(ctx, conn, slog.New(slog.DiscardHandler))
	must(err)
	defer cluster.Close()
	write := func(key, value string) error {
		return cluster.Conn.Client.ProduceSync(context.Background(), &kgo.Record{Topic: "rows", Key: []byte(key), Value: []byte(value)}).FirstErr()
	}
	for i := range 20 {
		must(write(fmt.Sprint(i), "old"))
	}
	ends, err := cluster.Ends(ctx, "rows")
	must(err)
	must(write("3", "new"))

	want, raced := map[string]string{"3": "new"}, false
	fake.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		if request.(*kmsg.ProduceRequest).TransactionID != nil && !raced {
			raced = true
			fake.SleepControl(func() {
				for i := 10; i < 20; i++ {
					if want[fmt.Sprint(i)] = "raced"; write(fmt.Sprint(i), "raced") != nil {
						t.Error("could not write")
					}
				}
			})
		}
		return nil, nil, false
	})
	removed, err := sweep.Run(ctx, cluster, sweep.Options{Group: "job", Instance: "a", Topic: "rows", Ends: ends, Memory: 600})
	must(err)

	got := map[string]string{}
	ends, err = cluster.Ends(ctx, "rows")
	must(err)
	must(fetch.Replay(ctx, cluster, kafka.Partition{Topic: "rows"}, 0, ends[0], func(b *record.Batch) error {
		for i, key := range b.Keys {
			if got[string(key)] = string(b.Values[i]); b.Values[i] == nil {
				delete(got, string(key))
			}
		}
		return nil
	}))
	if !maps.Equal(got, want) || removed != 9 {
		t.Errorf("removed %d, and left %v", removed, got)
	}
}
