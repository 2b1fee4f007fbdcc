package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka/internal/conn"
)

const defaultMaxMessageBytes, defaultDeleteRetention = 1_000_012, 24 * time.Hour

// brokerDefault stands for the number of partitions or of replicas.
const brokerDefault = -1

// A Topic describes a topic as it was when it was looked up.
type Topic struct {
	Name            string
	ID              [16]byte // changes when the topic is deleted and created again
	Partitions      int32
	MaxMessageBytes int           // of a whole batch: a record needs about 100 bytes besides its key, value and headers
	DeleteRetention time.Duration // how long compaction keeps tombstones
	Compacted       bool
	Expires         bool // retention deletes its old records
}

// Topic looks a topic up afresh, and reports whether it exists.
// If Weir may not read its settings, Kafka's defaults stand in for them.
func (c *Cluster) Topic(ctx context.Context, name string) (Topic, bool, error) {
	topic, _, found, err := c.describe(ctx, name)
	return topic, found, err
}

// AwaitTopic looks a topic up, and waits for it if it does not exist yet.
func (c *Cluster) AwaitTopic(ctx context.Context, name string) (Topic, error) {
	for attempt := 0; ; attempt++ {
		topic, found, err := c.Topic(ctx, name)
		if found || err != nil {
			return topic, err
		}
		if attempt == 0 {
			c.Conn.Log.Warn("waiting for a topic that does not exist yet", "topic", name)
		}
		if err := conn.Sleep(ctx, conn.Backoff(attempt)); err != nil {
			return Topic{}, fmt.Errorf("waiting for topic %s: %w", name, err)
		}
	}
}

// EnsureTopic creates a topic with the settings of its role, and with the broker's default number of partitions
// if partitions is not positive. One that exists is taken as it is, whatever its number of partitions,
// unless its settings would lose data.
func (c *Cluster) EnsureTopic(ctx context.Context, name string, role Role, partitions int32) (Topic, error) {
	return c.ensure(ctx, name, role, role.settings(0), partitions, brokerDefault)
}

// EnsureOutput is EnsureTopic for a node's rows. If they are updates, window is how long one key
// can go on getting them, and 0 for running totals.
func (c *Cluster) EnsureOutput(ctx context.Context, name string, updates bool, window time.Duration, partitions int32) (Topic, error) {
	role := Results
	if updates && window > 0 {
		role = windowUpdates
	} else if updates {
		role = Updates
	}
	topic, err := c.ensure(ctx, name, role, role.settings(window), partitions, brokerDefault)
	if err == nil && role == Updates && topic.Compacted && topic.Expires {
		c.Conn.Log.Warn("retention will delete the running totals that have not changed lately; set cleanup.policy=compact to keep them", "topic", name)
	}
	return topic, err
}

func (c *Cluster) ensure(ctx context.Context, name string, role Role, choices []topicSettings, partitions int32, replicas int16) (Topic, error) {
	for attempt := 0; ; attempt++ {
		topic, settings, found, err := c.describe(ctx, name)
		if err != nil {
			return Topic{}, err
		}
		if found {
			return topic, role.check(name, settings)
		}
		// Brokers learn of a new topic a moment after the controller, so this may run twice.
		if err := c.create(ctx, name, choices, partitions, replicas); err != nil {
			return Topic{}, err
		}
		if err := conn.Sleep(ctx, conn.Backoff(attempt)); err != nil {
			return Topic{}, fmt.Errorf("creating topic %s: %w", name, err)
		}
	}
}

// create tries the choices of settings in turn, for as long as the cluster objects to them.
func (c *Cluster) create(ctx context.Context, name string, choices []topicSettings, partitions int32, replicas int16) error {
	if partitions <= 0 {
		partitions = brokerDefault
	}
	doing, best := "creating topic "+name, choices[0].String()
	return c.Conn.Retry(ctx, doing, func() error {
		for {
			created, err := c.admin.CreateTopic(ctx, partitions, replicas, choices[0].forRequest(), name)
			switch {
			case err == nil, errors.Is(err, kerr.TopicAlreadyExists):
				return nil
			case errors.Is(err, kerr.TopicAuthorizationFailed):
				return &Fatal{Problem: doing, Err: err, Remedy: "grant Weir's user Create on it, or create it with " + best}
			case conn.Retriable(err), created.Err == nil:
				return err
			case len(choices) == 1:
				return &Fatal{
					Problem: fmt.Sprintf("%s: the cluster answered %q", doing, created.ErrMessage),
					Err:     err,
					Remedy:  "have an administrator create it, with at least " + choices[0].String(),
				}
			}
			c.Conn.Log.Debug("the cluster refused a topic's settings; asking for less", "topic", name, "answer", created.ErrMessage)
			choices = choices[1:]
		}
	})
}

// describe returns nil settings if Weir may not read them.
func (c *Cluster) describe(ctx context.Context, name string) (topic Topic, settings topicSettings, found bool, err error) {
	err = c.Conn.Retry(ctx, "looking up topic "+name, func() error {
		var err error
		if topic, found, err = c.Locate(ctx, name); !found {
			return err
		}
		settings, err = c.settingsOf(ctx, name)
		return err
	})
	if err != nil || !found {
		return Topic{}, nil, false, err
	}
	const longest = 100 * 365 * 24 * time.Hour // "forever" is often the greatest int64, which overflows a Duration
	topic.MaxMessageBytes = int(settings.number("max.message.bytes", defaultMaxMessageBytes))
	topic.Compacted, topic.Expires = settings.hasPolicy("compact"), settings.expires()
	retention := settings.number("delete.retention.ms", defaultDeleteRetention.Milliseconds())
	topic.DeleteRetention = time.Duration(min(retention, longest.Milliseconds())) * time.Millisecond
	return topic, settings, true, nil
}

// Locate asks a broker once, past the client's cache, for a topic's ID and partitions.
func (c *Cluster) Locate(ctx context.Context, name string) (Topic, bool, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	resp, err := req.RequestWith(ctx, c.Conn.Client)
	if err != nil {
		return Topic{}, false, err
	}
	if len(resp.Topics) != 1 {
		return Topic{}, false, fmt.Errorf("the broker described %d topics instead of one", len(resp.Topics))
	}
	switch t := resp.Topics[0]; t.ErrorCode {
	case 0:
		return Topic{Name: name, ID: t.TopicID, Partitions: int32(len(t.Partitions))}, true, nil
	case kerr.UnknownTopicOrPartition.Code:
		return Topic{}, false, nil
	case kerr.InvalidTopicException.Code:
		return Topic{}, false, &Fatal{
			Problem: fmt.Sprintf("%q is not a valid topic name", name),
			Remedy:  "use at most 249 letters, digits, dots, underscores and hyphens",
		}
	default:
		return Topic{}, false, kerr.ErrorForCode(t.ErrorCode)
	}
}

func (c *Cluster) settingsOf(ctx context.Context, name string) (topicSettings, error) {
	described, err := c.admin.DescribeTopicConfigs(ctx, name)
	settings := topicSettings{}
	for _, resource := range described {
		err = errors.Join(err, resource.Err)
		for _, config := range resource.Configs {
			settings[config.Key] = config.MaybeValue()
		}
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil, nil
	}
	return settings, err
}
