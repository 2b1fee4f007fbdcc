package proxy

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/testkit/kafkatest"
)

// A fault that a client never feels would make the harness pass for nothing.
func TestFatesReachTheClient(t *testing.T) {
	for name, c := range map[string]struct {
		key      kmsg.Key
		fate     Fate
		want     error
		attempts int32
	}{
		"deliver":      {kmsg.Produce, Deliver, nil, 1},
		"lose request": {kmsg.EndTxn, LoseRequest, nil, 2},
		"lose reply":   {kmsg.EndTxn, LoseReply, nil, 2},
		"damage":       {kmsg.Produce, Damage, kerr.CorruptMessage, 1},
		"obscure":      {kmsg.EndTxn, Obscure, kerr.UnknownServerError, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, err := Start(kafkatest.Brokers(t))
			if err != nil {
				t.Fatal(err)
			}
			defer p.Close()
			var attempts atomic.Int32
			p.Intercept(c.key, func(kmsg.Request) Fate {
				if attempts.Add(1) == 1 {
					return c.fate
				}
				return Deliver
			})
			if err := transact(t.Context(), p.Brokers(), kafkatest.Prefix(t)+"topic"); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			if attempts.Load() < c.attempts {
				t.Errorf("saw %d requests, want at least %d", attempts.Load(), c.attempts)
			}
		})
	}
}

func transact(ctx context.Context, brokers []string, name string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.TransactionalID(name), kgo.DefaultProduceTopic(name))
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, 1, -1, nil, name); err != nil {
		return err
	}
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := client.ProduceSync(ctx, kgo.StringRecord("value")).FirstErr(); err != nil {
		return err
	}
	return client.EndTransaction(ctx, kgo.TryCommit)
}
