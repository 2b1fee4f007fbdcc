package topology

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/plan"
)

const maxTopicLength = 249 // Kafka's

var topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

func ownSuffixes() []string {
	return []string{plan.RejectsSuffix, plan.ShuffleSuffix, plan.StateSuffix}
}

// TopicFault says why Kafka would refuse a topic's name, or is empty.
func TopicFault(name string) string {
	switch {
	case !topicPattern.MatchString(name):
		return "Kafka allows only ASCII letters, digits, '.', '_' and '-'"
	case len(name) > maxTopicLength:
		return fmt.Sprintf("Kafka allows at most %d characters", maxTopicLength)
	case name == "." || name == "..":
		return `Kafka does not allow "." or ".."`
	default:
		return ""
	}
}

// A claim is a use of a topic.
type claim struct {
	topic    string
	by       string // ends the sentence "the topic is …"
	sharable bool   // rows are only appended to it, and not read back
}

// claims holds topics under names in which '.' and '_' are the same, as they are to Kafka.
type claims map[string]claim

// add returns why the topic cannot be used so, or else records that it is.
func (cs claims) add(c claim) string {
	key := strings.ReplaceAll(c.topic, ".", "_")
	switch first, taken := cs[key]; {
	case !taken:
		cs[key] = c
	case first.topic != c.topic:
		return fmt.Sprintf("Kafka cannot have both it and %q, which is %s", first.topic, first.by)
	case !first.sharable || !c.sharable:
		return "it is " + first.by
	}
	return ""
}

// planOutputs decides which nodes are written, and gives every node its topic.
func (l *loader) planOutputs() {
	topics := claims{}
	for _, suffix := range ownSuffixes() {
		topics.add(claim{topic: l.job.Name + suffix, by: "one of Weir's own"})
	}
	for _, n := range l.nodes {
		switch {
		case n.kind == plan.SourceNode:
			n.rows.stage.source.Topic = l.claimTopic(topics, n, "topic", claim{topic: n.name, by: "read by " + n.String()})
		case n.kind == plan.TableNode:
			if n.table.File == "" { // it may be any topic, even one that the job reads or writes
				n.table.Topic = l.claimTopic(claims{}, n, "topic", claim{topic: n.name})
			}
		case n.to != nil && n.to.Text == "none", n.kind == plan.StreamNode && n.to == nil && n.isRead && n.archive == nil:
			if n.archive != nil {
				l.Errorf(n.archive, "an archive is made from the node's topic, so it cannot have \"to: none\"")
			}
			if n.format != nil {
				l.Errorf(n.format, "format is how a node is written, and %s is not; name a topic in to", n)
			}
		case n.stream == nil:
			n.report.Output = l.addOutput(topics, n, n.rows.names(), n.report.Updates)
		default:
			n.stream.Output = l.addOutput(topics, n, n.rows.names(), n.report != nil && n.report.Updates)
			for _, field := range n.rows.fields {
				n.rows.stage.use(field.Slot)
			}
			if n.report != nil {
				writeLiveRanks(n)
			}
		}
	}
}

func (l *loader) addOutput(topics claims, n *node, fields []string, updates bool) *plan.Output {
	c := claim{topic: l.job.Name + "." + n.name, by: "written by " + n.String()}
	out := &plan.Output{Index: len(l.job.Outputs), Node: n.name, Fields: fields, Updates: updates}
	if updates {
		out.Window = n.report.Window.Longest()
	}
	l.loadOutputFormat(n, out)
	l.loadArchive(n, out)
	c.sharable = !updates && out.AvroSchema == "" && out.Archive == nil // a topic has one line of schemas, and one archive
	out.Topic = l.claimTopic(topics, n, "to", c)
	l.job.Outputs = append(l.job.Outputs, out)
	return out
}

// claimTopic returns the topic that a node names under key, or else the claim's.
func (l *loader) claimTopic(topics claims, n *node, key string, c claim) string {
	at, remedy := n.key, fmt.Sprintf("; name another with %q", key)
	if n.to != nil {
		topic, ok := l.text(n.to, key)
		if !ok {
			return ""
		}
		at, remedy, c.topic = n.to, "", topic
	} else if n.hasBadName {
		return ""
	}
	fault := TopicFault(c.topic)
	if fault == "" {
		fault = topics.add(c)
	}
	if fault != "" {
		l.Errorf(at, "%s cannot use the topic %q: %s%s", n, c.topic, fault, remedy)
	}
	return c.topic
}
