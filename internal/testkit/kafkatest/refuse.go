package kafkatest

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// RefuseRecords makes the brokers refuse each batch for a topic that holds a bad record, which kfake never does
// by itself. If named is true, the answer says which records are at fault, as Apache Kafka's does.
//
// The other batches of the same request are answered with an error that has them sent again.
func RefuseRecords(fake *kfake.Cluster, topic string, code *kerr.Error, named bool, bad func(*kgo.Record) bool) {
	fake.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		reply, refused := request.ResponseKind().(*kmsg.ProduceResponse), false
		info := fake.TopicInfo(topic)
		for _, t := range request.(*kmsg.ProduceRequest).Topics {
			answers := kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
			for _, p := range t.Partitions {
				answer := kmsg.ProduceResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.ConcurrentTransactions.Code}
				batch, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
					&kmsg.FetchResponseTopicPartition{RecordBatches: p.Records}, kgo.DefaultDecompressor(), nil)
				if info != nil && (t.Topic == topic || t.TopicID == info.TopicID) && slices.ContainsFunc(batch.Records, bad) {
					answer.ErrorCode, refused = code.Code, true
					for i, r := range batch.Records {
						if named && bad(r) {
							answer.ErrorRecords = append(answer.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: int32(i)})
						}
					}
				}
				answers.Partitions = append(answers.Partitions, answer)
			}
			reply.Topics = append(reply.Topics, answers)
		}
		return reply, nil, refused
	})
}
