package topology

import (
	"fmt"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
)

// planOutputs decides which nodes are written, and gives every node its topic.
func (l *loader) planOutputs() {
	for _, n := range l.nodes {
		switch {
		case n.kind == plan.SourceNode:
			n.source.Topic = l.claimSourceTopics(n)
		case n.kind == plan.TableNode:
			if n.table.File == "" {
				n.table.Topic = l.claimTopic(n, "topic", build.TopicUse{Topic: n.name})
			}
		case n.to != nil && n.to.Text == "none", n.kind == plan.StreamNode && n.to == nil && n.isRead && n.archive == nil && n.send() == nil:
			if n.archive != nil {
				l.Errorf(n.archive, "an archive is made from the node's topic, so it cannot have \"to: none\"")
			}
			l.refuseParts(n)
			if n.send() != nil {
				l.Errorf(n.send(), "a sender reads the node's topic, so it cannot have \"to: none\"")
			}
			if n.format != nil {
				l.Errorf(n.format, "format is how a node is written, and %s is not; name a topic in to", n)
			}
		case n.current != nil:
			n.current.Output = l.addOutput(n, n.rows.Names(), true)
		case n.stream == nil:
			n.report.Output = l.addOutput(n, n.rows.Names(), n.report.Updates)
		default:
			n.stream.Output = l.addOutput(n, n.rows.Names(), n.report != nil && n.report.Updates)
			if n.ranks != nil && n.report.Updates {
				n.ranks.Updates, n.report.LiveRanks, n.ranks.Identity = n.stream, n.rows.Stage, n.ranks.Identity+" live"
			}
		}
	}
}

func (l *loader) addOutput(n *node, fields []string, updates bool) *plan.Output {
	c := build.TopicUse{Topic: l.Job.Name + "." + n.name, By: "written by " + n.String()}
	out := l.Output(&plan.Output{Node: n.name, Fields: fields, Updates: updates})
	if updates && n.report != nil {
		out.Window = n.report.Window.Longest()
	}
	l.loadOutputFormat(n, out)
	l.loadArchive(n, out)
	l.loadParts(n, out)
	l.loadSend(n, out)
	// A topic has one line of schemas, and archives and senders take all its rows.
	c.Sharable = !updates && out.AvroSchema == "" && out.Archive == nil && out.Sending == nil
	out.Topic = l.claimTopic(n, "to", c)
	return out
}

// claimTopic returns the topic that a node names under key, or else the claim's.
func (l *loader) claimTopic(n *node, key string, c build.TopicUse) string {
	at, remedy := n.key, fmt.Sprintf("; name another with %q", key)
	if n.to != nil {
		topic, ok := l.text(n.to, key)
		if !ok {
			return ""
		}
		at, remedy, c.Topic = n.to, "", topic
	} else if n.hasBadName {
		return ""
	}
	fault := build.TopicFault(c.Topic)
	if n.kind != plan.TableNode { // which may be any topic, even one that the job reads or writes
		fault = l.UseTopic(c)
	}
	if fault != "" {
		l.Errorf(at, "%s cannot use the topic %q: %s%s", n, c.Topic, fault, remedy)
	}
	return c.Topic
}
