package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Definition is what was chosen for a topic, but for its number of partitions. It is stored as JSON.
type Definition struct {
	Replicas int16             `json:"replicas"`
	Settings map[string]string `json:"settings"` // those that are not the cluster's defaults
}

// DefinitionOf returns a topic's definition.
func (c *Cluster) DefinitionOf(ctx context.Context, name string) (d Definition, err error) {
	err = c.Conn.Retry(ctx, "looking up topic "+name, func() error {
		listed, err := c.admin.ListTopics(ctx, name)
		if err = errors.Join(err, listed[name].Err); err != nil {
			return err
		}
		d = Definition{int16(listed[name].Partitions.NumReplicas()), map[string]string{}}
		described, err := c.admin.DescribeTopicConfigs(ctx, name)
		for _, resource := range described {
			err = errors.Join(err, resource.Err)
			for _, config := range resource.Configs {
				if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
					d.Settings[config.Key] = config.MaybeValue()
				}
			}
		}
		return err
	})
	return d, err
}

// EnsureLike is EnsureTopic for a topic that is to be as another was. If the cluster refuses those settings, it gets its role's.
func (c *Cluster) EnsureLike(ctx context.Context, name string, role Role, like Definition, partitions int32) (Topic, error) {
	return c.ensure(ctx, name, role, append([]topicSettings{like.Settings}, role.settings(0)...), partitions, like.Replicas)
}

// DeleteTopic deletes the topic that has that name and ID, if it is still there, and returns once it is gone.
// It asks by the ID, so that a broker which lags cannot make it delete a successor.
func (c *Cluster) DeleteTopic(ctx context.Context, name string, id [16]byte) error {
	return c.Conn.Retry(ctx, "deleting topic "+name, func() error {
		topic, found, err := c.Locate(ctx, name)
		if !found || topic.ID != id {
			return err
		}
		req := kmsg.NewPtrDeleteTopicsRequest()
		req.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}
		resp, err := req.RequestWith(ctx, c.Conn.Client)
		if err != nil {
			return err
		}
		for _, deleted := range resp.Topics {
			if err := kerr.ErrorForCode(deleted.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicID) {
				return err
			}
		}
		return errors.New("the brokers still list it")
	})
}

// Exists reports whether a topic is there. One that Weir may not describe is not.
func (c *Cluster) Exists(ctx context.Context, name string) (found bool, err error) {
	err = c.Conn.Retry(ctx, "looking up topic "+name, func() (err error) {
		if _, found, err = c.Locate(ctx, name); errors.Is(err, kerr.TopicAuthorizationFailed) {
			return nil
		}
		return err
	})
	return found, err
}
