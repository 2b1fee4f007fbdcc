package fetch_test

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

func onFetch() []kmsg.Key { return []kmsg.Key{kmsg.Fetch} }

func TestReaderFollowsMovingLeaders(t *testing.T) {
	r, fake := newFaultyReadRig(t, 4, kfake.NumBrokers(3))
	for i := range 40 {
		for p := range int32(4) {
			r.write(r.writer, p, numerals(i*5, i*5+5)...)
		}
	}
	r.read(fetch.Options{FetchBytes: 2000}, 0, 1, 2, 3)
	for reached := int64(10); reached < 200; reached += 20 {
		r.receiveUntil(func() bool { return r.next[0] >= reached })
		fake.ShufflePartitionLeaders()
	}
	for p := range int32(4) {
		r.expect(p, numerals(0, 200)...)
	}
}

func TestReaderOutlastsABrokerRestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(dir))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(first.Close)
	r := newReadRigOn(t, first.ListenAddrs(), 1, nil)
	r.write(r.writer, 0, "before")
	r.read(fetch.Options{}, 0)
	r.expect(0, "before")

	first.Close()
	second, err := kfake.NewCluster(kfake.Ports(int(netip.MustParseAddrPort(r.brokers[0]).Port())), kfake.DataDir(dir))
	r.check(err)
	t.Cleanup(second.Close)
	r.write(r.client(), 0, "after")
	r.expect(0, "before", "after")
}

func TestReaderRetriesPassingTrouble(t *testing.T) {
	for name, fault := range map[string]kfake.Fault{
		"spurious out of range": {Err: kerr.OffsetOutOfRange, Count: 3},
		"topic not yet known":   {Err: kerr.UnknownTopicID, Count: 3},
		"storage":               {Err: kerr.KafkaStorageError, Count: 3},
		"whole reply":           {Err: kerr.UnknownServerError, Count: 3, TopLevel: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, fake := newFaultyReadRig(t, 1)
			r.write(r.writer, 0, "a")
			fault.Keys = onFetch()
			injected := fake.Fault(fault)
			r.read(fetch.Options{}, 0)
			r.expect(0, "a")
			if injected.Hits() != 3 {
				t.Errorf("the fault struck %d times", injected.Hits())
			}
		})
	}
}

func TestReaderRetriesABrokenConnection(t *testing.T) {
	r, fake := newFaultyReadRig(t, 1)
	r.write(r.writer, 0, "a")
	fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, net.ErrClosed, true })
	r.read(fetch.Options{}, 0)
	r.expect(0, "a")
}

func TestReaderStopsWhenAccessIsRefused(t *testing.T) {
	r, fake := newFaultyReadRig(t, 1)
	fake.Fault(kfake.Fault{Keys: onFetch(), Err: kerr.TopicAuthorizationFailed, Count: -1})
	r.read(fetch.Options{}, 0)
	err := r.awaitError()
	if _, ok := errors.AsType[*kafka.Fatal](err); !ok || !strings.Contains(err.Error(), r.topic) {
		t.Errorf("got %v", err)
	}
}

func TestReaderFetchesByNameFromOlderBrokers(t *testing.T) {
	r, _ := newFaultyReadRig(t, 2, kfake.MaxVersions(kversion.V2_8_0()))
	r.write(r.writer, 1, "a")
	r.read(fetch.Options{}, 0, 1)
	r.expect(1, "a")
}

func TestReaderFetchesOneReplyAheadAtMost(t *testing.T) {
	r, fake := newFaultyReadRig(t, 1)
	for _, v := range numerals(0, 30) {
		r.write(r.writer, 0, v)
	}
	fetches := fake.Fault(kfake.Fault{Keys: onFetch(), Observe: true, Count: -1})
	r.read(fetch.Options{FetchBytes: 1}, 0) // one batch, and so one chunk, a fetch
	for received := range 25 {
		r.check(fetches.Wait(r.ctx, received+2))
		r.write(r.writer, 0, "a round trip, in which it could run further ahead")
		if fetches.Hits() > received+2 {
			t.Fatalf("%d fetches for %d chunks received", fetches.Hits(), received)
		}
		r.receive()
	}
}

func TestAddDoesNotWaitForAHeldFetch(t *testing.T) {
	r, fake := newFaultyReadRig(t, 2, kfake.NumBrokers(1))
	r.write(r.writer, 1, "a")
	held := make(chan struct{})
	fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.FetchRequest).MaxWaitMillis > 0 {
			fake.DropControl()
			close(held)
			fake.SleepControl(func() { <-r.Context().Done() })
		}
		return nil, nil, false
	})
	r.read(fetch.Options{}, 0)
	r.expect(0)
	<-held
	r.reader.Add(r.partition(1), r.topicID, 0, endless, 0)
	r.expect(1, "a")
}
