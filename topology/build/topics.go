package build

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/lang/plan"
)

const maxTopicLength = 249 // Kafka's

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// TopicFault says why Kafka would refuse a topic's name, or is empty.
func TopicFault(name string) string {
	switch {
	case !topicName.MatchString(name):
		return "Kafka allows only ASCII letters, digits, '.', '_' and '-'"
	case len(name) > maxTopicLength:
		return fmt.Sprintf("Kafka allows at most %d characters", maxTopicLength)
	case name == "." || name == "..":
		return `Kafka does not allow "." or ".."`
	}
	return ""
}

// OwnSuffixes end the names of a job's own topics.
func OwnSuffixes() []string {
	return []string{plan.RejectsSuffix, plan.ShuffleSuffix, plan.StateSuffix, plan.StagingSuffix, plan.ReplaySuffix}
}

// A TopicUse is one reader or writer of a topic.
type TopicUse struct {
	Topic    string
	By       string // ends the sentence "the topic is …"
	Sharable bool   // rows are only appended to it, and not read back
}

// SetName names the job, unless it returns why that cannot be.
func (b *Builder) SetName(name string) (fault string) {
	if fault := TopicFault(name + plan.RejectsSuffix); fault != "" {
		return fault
	}
	b.Job.Name = name
	for _, suffix := range OwnSuffixes() {
		b.UseTopic(TopicUse{Topic: name + suffix, By: "one of Weir's own"})
	}
	return ""
}

// UseTopic returns why a topic cannot be used so, or else records that it is.
func (b *Builder) UseTopic(use TopicUse) (fault string) {
	if fault := TopicFault(use.Topic); fault != "" {
		return fault
	}
	return b.claim(use)
}

// UseTopics is UseTopic for what may be a glob.
func (b *Builder) UseTopics(use TopicUse) (fault string) {
	if fault := GlobFault(use.Topic); fault != "" {
		return fault
	}
	return b.claim(use)
}

// GlobFault is TopicFault for what may be a glob.
func GlobFault(name string) string {
	fault := TopicFault(strings.NewReplacer("*", "x", "?", "x").Replace(name))
	switch {
	case fault == "" || !plan.IsGlob(name):
		return fault
	case strings.ContainsAny(name, `^$\()[]|+`):
		return "it is a glob and not a regular expression: * stands for any text, and ? for one character"
	}
	return fault + ", and a glob also * and ?"
}

func (b *Builder) claim(use TopicUse) (fault string) {
	key := strings.ReplaceAll(use.Topic, ".", "_")
	switch first, taken := b.topics[key]; {
	case !taken:
		b.topics[key] = use
	case first.Topic != use.Topic:
		return fmt.Sprintf("Kafka cannot have both it and %q, which is %s", first.Topic, first.By)
	case !first.Sharable || !use.Sharable:
		return "it is " + first.By
	}
	return ""
}
