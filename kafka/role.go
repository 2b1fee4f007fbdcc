package kafka

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Role is what Weir uses a topic for. It decides the settings that the topic is created with, or must have.
type Role int

// The roles of topics.
const (
	Shuffle       Role = iota // trimmed by Weir once consumed, and never by retention
	Changelog                 // compacted, and never deleted
	Results                   // rows that are written once
	Updates                   // rows that replace earlier ones with the same key
	windowUpdates             // updates whose keys hold a window, so that compaction alone would keep every window for ever
	Rejects                   // records that could not be taken
	Input                     // a source that Weir itself feeds
)

const (
	// A row or reject may hold a record of 16 MiB, with room to spare for its key and headers.
	rowBatchBytes = 17 << 20
	// Weir decompresses its own batches whole, one for each worker, so they are kept smaller.
	ownBatchBytes = 4 << 20
	// The texts that a group keeps are limited so that it fits Kafka's default.
	leastOwnBatchBytes = 1_000_000

	// A window's updates are kept for its length and this much more, which is Kafka's default retention.
	closedWindowLife = 7 * 24 * time.Hour

	// These are within the limits of Confluent Cloud. The first is MSK Serverless's limit too.
	hostedBatchBytes   = 8 << 20
	hostedSegmentBytes = 50 << 20
	hostedSegmentAge   = 4 * time.Hour
)

// settings lists what to create a topic with, from the best to the least that will do. Hosted clusters have
// policies, and do not tell them until they refuse a topic.
func (r Role) settings(window time.Duration) []topicSettings {
	needed := topicSettings{"cleanup.policy": "delete"}
	switch r {
	case Shuffle:
		needed["retention.ms"], needed["retention.bytes"] = "-1", "-1"
	case Changelog, Updates:
		needed["cleanup.policy"] = "compact"
	case windowUpdates:
		needed["cleanup.policy"] = "compact,delete"
		needed["retention.ms"] = strconv.FormatInt(window.Milliseconds()+closedWindowLife.Milliseconds(), 10)
	}
	with := func(s topicSettings, key string, value int) topicSettings {
		s = maps.Clone(s)
		s[key] = strconv.Itoa(value)
		return s
	}
	wanted := needed
	if r == Changelog || r == Updates { // in case someone adds "delete" to the policy
		wanted = with(with(needed, "retention.ms", -1), "retention.bytes", -1)
	}
	if r != Shuffle && r != Changelog {
		return []topicSettings{with(wanted, "max.message.bytes", rowBatchBytes), with(wanted, "max.message.bytes", hostedBatchBytes), wanted, needed}
	}
	// Only closed segments are deleted or compacted, and a restore reads all of the open one.
	sized := with(wanted, "max.message.bytes", ownBatchBytes)
	return []topicSettings{
		with(with(sized, "segment.bytes", 32<<20), "segment.ms", int(time.Hour.Milliseconds())),
		with(with(sized, "segment.bytes", hostedSegmentBytes), "segment.ms", int(hostedSegmentAge.Milliseconds())),
		sized, // MSK Serverless lets nobody set segment.*
		wanted, needed,
	}
}

// check refuses settings under which Kafka would drop records that are still needed. Nil settings are unknown.
func (r Role) check(topic string, s topicSettings) error {
	if s == nil && (r == Shuffle || r == Changelog) {
		return &Fatal{Problem: "cannot check the settings of topic " + topic, Remedy: "grant Weir's user DescribeConfigs on it"}
	}
	compacts, expires := s.hasPolicy("compact"), s.expires()
	refuse := func(harm, remedy string) error {
		return &Fatal{Problem: fmt.Sprintf("topic %s %s", topic, harm), Remedy: "set " + remedy + " on it"}
	}
	switch {
	case r == Shuffle && compacts:
		return refuse("is compacted, which would drop partial results", "cleanup.policy=delete")
	case r == Shuffle && expires:
		return refuse("has a retention limit, which would drop partial results that are not read yet", "retention.ms=-1 and retention.bytes=-1")
	case r == Changelog && !compacts:
		return refuse("is not compacted, so the job's state would expire or grow without end", "cleanup.policy=compact")
	case r == Changelog && expires:
		return refuse("deletes old records, which would lose the job's state", "cleanup.policy=compact")
	case (r == Shuffle || r == Changelog) && s.number("max.message.bytes", leastOwnBatchBytes) < leastOwnBatchBytes:
		return refuse("does not take records as large as a group may grow", "max.message.bytes="+strconv.Itoa(ownBatchBytes))
	case r == Rejects && compacts:
		return refuse("is compacted, which would drop rejected records", "cleanup.policy=delete")
	}
	return nil
}

type topicSettings map[string]string

func (s topicSettings) number(key string, otherwise int64) int64 {
	n, err := strconv.ParseInt(s[key], 10, 64)
	if err != nil {
		return otherwise
	}
	return n
}

func (s topicSettings) hasPolicy(policy string) bool {
	return strings.Contains(s["cleanup.policy"], policy)
}

func (s topicSettings) expires() bool {
	return s.hasPolicy("delete") && (s.number("retention.ms", -1) >= 0 || s.number("retention.bytes", -1) >= 0)
}

func (s topicSettings) forRequest() map[string]*string {
	configs := make(map[string]*string, len(s))
	for key, value := range s {
		configs[key] = &value
	}
	return configs
}

// String lists the settings as an administrator would type them.
func (s topicSettings) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(s)) {
		pairs = append(pairs, key+"="+s[key])
	}
	return strings.Join(pairs, " ")
}
