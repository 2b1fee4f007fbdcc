package weir_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

func TestAValueThatItsTopicRefusesIsRejectedAlone(t *testing.T) {
	fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "pairs"))
	defer fake.Close()
	kafkatest.RefuseRecords(fake, "pairs", kerr.InvalidRecord, true, func(r *kgo.Record) bool { return string(r.Key) == "bad" })
	t.Setenv("WEIR_BROKERS", fake.ListenAddrs()[0])
	t.Setenv("WEIR_LOG_LEVEL", "error")
	writer := weir.New("writer")
	weir.FromSlice(writer, []count{{Key: "a", Value: 1}, {Key: "bad", Value: 2}, {Key: "c", Value: 3}}).ToTopic("pairs")
	if rejects := run(t, writer); len(rejects) != 1 || rejects[0].Reason != "refused" || string(rejects[0].Value) != "2" {
		t.Errorf("the rejects are %+v", rejects)
	}
	if end := fake.PartitionInfo("pairs", 0).HighWatermark; end != 2 {
		t.Errorf("%d values were written, want 2", end)
	}
}
