package kafka_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/txn"
)

func (r *jobRig) commitWithout(c *txn.Committer, owned []kafka.Partition) (refused []string) {
	_, err := c.Flush(r.ctx)
	r.check(err)
	for _, refusal := range c.TakeRefused() {
		refused = append(refused, string(refusal.Key))
	}
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
	return refused
}

func TestOnlyTheRecordsAtFaultAreRefused(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.RecordListTooLarge} {
		for _, named := range []bool{true, false} {
			t.Run(fmt.Sprint(code.Message, named), func(t *testing.T) {
				r, fake := newFaultyJobRig(t)
				_, owned, c := r.soleMember()
				kafkatest.RefuseRecords(fake, r.out.Name, code, named, func(r *kgo.Record) bool { return string(r.Value) == "bad" })
				r.check(c.Begin())
				for i, value := range strings.Fields("bad a b bad bad c d e bad") {
					c.Produce(r.out.Name, 0, []byte(strconv.Itoa(i)), []byte(value), nil)
				}
				if got := r.commitWithout(c, owned); !slices.Equal(got, []string{"0", "3", "4", "8"}) {
					t.Errorf("refused %q", got)
				}
				r.begin(c, "f")
				r.check(c.Commit(r.ctx, offsetsAt(2, owned...)))
				r.expectResults("a b c d e f")
			})
		}
	}
}

func TestALimitThatWasLoweredRefusesOnlyWhatIsOverIt(t *testing.T) {
	r := newJobRig(t)
	_, owned, c := r.soleMember()
	_, err := r.admin.AlterTopicConfigs(r.ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("3000")}}, r.out.Name)
	r.check(err)
	r.eventually("the limit holds", func() bool {
		topic, _, _ := r.cluster.Topic(r.ctx, r.out.Name)
		return topic.MaxMessageBytes == 3000
	})
	r.check(c.Begin())
	noise := rand.NewChaCha8([32]byte{})
	for i, size := range []int{2000, 2000, 4000, 2000} {
		value := make([]byte, size)
		_, _ = noise.Read(value) // never fails
		c.Produce(r.out.Name, 0, []byte(strconv.Itoa(i)), value, nil)
	}
	if got := r.commitWithout(c, owned); !slices.Equal(got, []string{"2"}) || len(r.results(0)) != 3 {
		t.Errorf("refused %q, and wrote %d", got, len(r.results(0)))
	}
}

func TestABatchThatMayHaveBeenWrittenIsNotRefused(t *testing.T) {
	r, fake := newFaultyJobRig(t)
	_, _, c := r.soleMember()
	fake.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		return nil, errors.New("the connection is cut"), true
	})
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidRecord, Count: -1})
	r.check(c.Begin())
	c.Produce(r.out.Name, 0, nil, []byte("a"), nil)
	if _, err := c.Flush(r.ctx); err == nil || len(c.TakeRefused()) > 0 {
		t.Errorf("got %v", err)
	}
}

func TestTopicsAreCreatedUnderAHostsPolicy(t *testing.T) {
	for host, refuses := range map[string]func(name string, n int) bool{
		"Confluent Cloud": func(name string, n int) bool {
			return name == "segment.bytes" && n < 50<<20 || name == "segment.ms" && n < 14_400_000 || name == "max.message.bytes" && n > 8<<20
		},
		"MSK Serverless": func(name string, n int) bool {
			return strings.HasPrefix(name, "segment.") || name == "max.message.bytes" && n > 8<<20
		},
		"no sizes": func(name string, _ int) bool {
			return strings.HasPrefix(name, "segment.") || name == "max.message.bytes"
		},
	} {
		t.Run(host, func(t *testing.T) {
			fake := kafkatest.StartFake(t)
			fake.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				fake.KeepControl()
				topic, reply := request.(*kmsg.CreateTopicsRequest).Topics[0], request.ResponseKind().(*kmsg.CreateTopicsResponse)
				for _, config := range topic.Configs {
					if n, _ := strconv.Atoi(*config.Value); refuses(config.Name, n) {
						reply.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code}}
					}
				}
				return reply, nil, len(reply.Topics) > 0
			})
			r := newJobRigOn(t, fake.ListenAddrs())
			state, updates := r.ensure("state", kafka.Changelog, 1), r.ensure("updates", kafka.Updates, 1)
			if !state.Compacted || !updates.Compacted || r.shuffle.Expires || host != "no sizes" && (r.out.MaxMessageBytes != 8<<20 || state.MaxMessageBytes != 4<<20) {
				t.Errorf("created %+v, %+v, %+v and %+v", state, updates, r.shuffle, r.out)
			}
		})
	}
}

func TestBrokersThatCannotFenceATransactionAreRefused(t *testing.T) {
	r, _ := newFaultyJobRig(t, kfake.MaxVersions(kversion.V2_4_0()))
	expectFatal(t, r.cluster.CheckExactlyOnce(), "Kafka 2.8")
}
