//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/kafkatest"
)

const (
	// patience bounds every wait. It is there to end a failing test, and no test depends on it to pass.
	patience     = 2 * time.Minute
	pollInterval = 50 * time.Millisecond
	shards       = 4
)

// A site is one test's share of a Kafka cluster. Its methods take topics and groups without their prefix.
type site struct {
	*testing.T
	ctx     context.Context // ends early when a process exits that should not
	abandon context.CancelCauseFunc

	brokers []string
	prefix  string
	conn    []kgo.Opt
	client  *kgo.Client
	admin   *kadm.Client

	dir       string
	logDir    string
	processes []*process
}

// newSite also makes its test a parallel one.
func newSite(t *testing.T) *site {
	t.Parallel()
	return siteOn(t, kafkatest.Brokers(t))
}

func siteOn(t *testing.T, brokers []string, conn ...kgo.Opt) *site {
	s := &site{T: t, brokers: brokers, prefix: kafkatest.Prefix(t), dir: t.TempDir(), logDir: t.ArtifactDir()}
	s.ctx, s.abandon = context.WithCancelCause(t.Context())
	s.conn = append(conn, kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(pollInterval), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.reconnect()
	t.Cleanup(s.endProcesses)
	return s
}

// reconnect gives the site a client that remembers nothing of any topic.
func (s *site) reconnect() {
	s.client = s.connect()
	s.admin = kadm.NewClient(s.client)
	s.Cleanup(s.client.Close)
}

func (s *site) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, s.conn...)...)
	s.must(err)
	return client
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(errors.Join(err, context.Cause(s.ctx)))
	}
}

// await tries until attempt succeeds, and otherwise fails with its last error.
func (s *site) await(attempt func(ctx context.Context) error) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	var last error
	for {
		err := attempt(ctx)
		if err == nil {
			return
		}
		if _, unreachable := errors.AsType[*net.OpError](err); unreachable {
			s.client.ForceMetadataRefresh() // or it would go on asking a killed broker about its groups
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			s.Fatalf("%v\ngave up waiting: %v", last, context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
}

func (s *site) awaitClosed(done <-chan struct{}, what string) {
	s.Helper()
	select {
	case <-done:
	case <-s.ctx.Done():
		s.Fatalf("gave up waiting for %s: %v", what, context.Cause(s.ctx))
	case <-time.After(patience):
		s.Fatalf("gave up waiting for %s", what)
	}
}

func (s *site) writeFile(name, text string) string {
	path := filepath.Join(s.dir, name)
	s.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// createTopic takes settings as NAME=VALUE.
func (s *site) createTopic(topic string, partitions int, settings ...string) {
	s.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	s.await(func(ctx context.Context) error {
		_, err := s.admin.CreateTopic(ctx, int32(partitions), -1, configs, s.prefix+topic)
		return err
	})
	s.awaitPartitions(topic, partitions)
}

func (s *site) awaitPartitions(topic string, partitions int) {
	s.Helper()
	s.await(func(ctx context.Context) error {
		ends, err := s.ends(ctx, topic)
		if err == nil && len(ends) != partitions {
			return fmt.Errorf("%s has %d partitions, want %d", topic, len(ends), partitions)
		}
		return err
	})
}

func (s *site) deleteTopic(topic string) {
	s.Helper()
	_, err := s.admin.DeleteTopic(s.ctx, s.prefix+topic)
	s.must(err)
	s.awaitNoTopic(topic)
	s.reconnect()
}

func (s *site) awaitNoTopic(topic string) {
	s.Helper()
	s.await(func(ctx context.Context) error {
		topics, err := s.admin.ListTopics(ctx, s.prefix+topic)
		if err == nil && !errors.Is(topics[s.prefix+topic].Err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("%s still exists", topic)
		}
		return err
	})
}

func (s *site) topicSetting(topic, name string) string {
	s.Helper()
	described, err := s.admin.DescribeTopicConfigs(s.ctx, s.prefix+topic)
	s.must(err)
	s.must(described[0].Err)
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	return ""
}

// ends returns each partition's high watermark.
func (s *site) ends(ctx context.Context, topic string) (map[int32]int64, error) {
	listed, err := s.admin.ListEndOffsets(ctx, s.prefix+topic)
	if err = errors.Join(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("ends of %s: %w", topic, err)
	}
	ends := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
	return ends, nil
}

func (s *site) awaitEnds(topic string) (ends map[int32]int64) {
	s.Helper()
	s.await(func(ctx context.Context) (err error) {
		ends, err = s.ends(ctx, topic)
		return err
	})
	return ends
}

// awaitRead waits until a job has committed all that a topic holds now.
func (s *site) awaitRead(group, topic string) {
	s.Helper()
	s.awaitOffsets(group, topic, s.awaitEnds(topic))
}

func (s *site) awaitOffsets(group, topic string, least map[int32]int64) {
	s.Helper()
	s.await(func(ctx context.Context) error {
		committed, err := s.admin.FetchOffsets(ctx, s.prefix+group)
		if err != nil {
			return err
		}
		for partition, want := range least {
			if got, _ := committed.Lookup(s.prefix+topic, partition); max(got.At, 0) < want {
				return fmt.Errorf("%s has read %s/%d up to %d, want %d", group, topic, partition, got.At, want)
			}
		}
		return nil
	})
}

// A share is how many partitions of each topic one instance has.
type share map[string]int

// awaitShares waits until a job's group is at rest, and its members' shares, by instance, are accepted.
func (s *site) awaitShares(group string, accept func(map[string]share) bool) {
	s.Helper()
	s.await(func(ctx context.Context) error {
		groups, err := s.admin.DescribeGroups(ctx, s.prefix+group)
		if err != nil {
			return err
		}
		described := groups[s.prefix+group]
		shares := map[string]share{}
		for _, member := range described.Members {
			owned := share{}
			if assignment, ok := member.Assigned.AsConsumer(); ok {
				for _, topic := range assignment.Topics {
					owned[strings.TrimPrefix(topic.Topic, s.prefix)] += len(topic.Partitions)
				}
			}
			if member.InstanceID != nil {
				shares[*member.InstanceID] = owned
			}
		}
		if described.State != "Stable" || !accept(shares) {
			return fmt.Errorf("group %s is %s, with unexpected shares: %v", group, described.State, shares)
		}
		return nil
	})
}

func (s *site) awaitEmpty(group string) {
	s.Helper()
	s.await(func(ctx context.Context) error {
		groups, err := s.admin.DescribeGroups(ctx, s.prefix+group)
		if members := groups[s.prefix+group].Members; err == nil && len(members) > 0 {
			return fmt.Errorf("group %s still has %s", group, members[0].MemberID)
		}
		return err
	})
}

// awaitSpread waits until just these instances share a job's source partitions and shards, evenly.
func (s *site) awaitSpread(group, source string, partitions int, instances ...string) {
	s.Helper()
	s.awaitShares(group, func(shares map[string]share) bool {
		return len(shares) == len(instances) &&
			spread(shares, source, partitions, instances) && spread(shares, group+".shuffle", shards, instances)
	})
}

func spread(shares map[string]share, topic string, partitions int, instances []string) bool {
	least, total := partitions/len(instances), 0
	for _, instance := range instances {
		owned, present := shares[instance]
		if !present || owned[topic] < least || owned[topic] > least+1 {
			return false
		}
		total += owned[topic]
	}
	return total == partitions
}
