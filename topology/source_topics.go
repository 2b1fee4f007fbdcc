package topology

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

// claimSourceTopics returns a source's plan.Source.Topic. It may have a list of topics, and globs among them.
func (l *loader) claimSourceTopics(n *node) string {
	use := build.TopicUse{Topic: n.name, By: "read by " + n.String()}
	if n.to == nil || n.to.Kind != yamltree.List && !plan.IsGlob(n.to.Text) {
		return l.claimTopic(n, "topic", use)
	}
	items := []*value{n.to}
	if n.to.Kind == yamltree.List {
		if !l.isFilled(n.to, yamltree.List, "topic") {
			return ""
		}
		items = n.to.Items
	}
	var topics []string
	for _, item := range items {
		topic, ok := l.text(item, "an item of topic")
		if !ok {
			continue
		}
		use.Topic = topic
		if fault := l.UseTopics(use); fault != "" {
			l.Errorf(item, "%s cannot use the topic %q: %s", n, topic, fault)
		}
		topics = append(topics, topic)
	}
	if s := n.source; (len(topics) > 1 || slices.ContainsFunc(topics, plan.IsGlob)) && (s.Ingest || s.Listen != "") {
		l.Errorf(n.to, "%s takes records itself and writes them to its topic, so it can have only one", n)
	}
	slices.Sort(topics)
	return strings.Join(topics, plan.TopicSeparator)
}
