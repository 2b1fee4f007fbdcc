package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// CheckReadable returns a *Fatal if the brokers would refuse to let a topic be read. It is for a changelog,
// where that would otherwise show only on the day that state has to be restored.
func (c *Cluster) CheckReadable(ctx context.Context, topic Topic) error {
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes = 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Name, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	resp, err := req.RequestWith(ctx, c.client) // any broker will do: rights are checked before leadership
	if err != nil || len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return nil // other trouble shows, with its cause, where the topic is used
	}
	if code := resp.Topics[0].Partitions[0].ErrorCode; code == kerr.TopicAuthorizationFailed.Code {
		return failure("reading topic "+topic.Name, kerr.ErrorForCode(code))
	}
	return nil
}
