package plan

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// TopicSeparator joins the names and globs of a source that reads several. No topic's name can hold it.
const TopicSeparator = ","

// IsGlob reports whether a topic's name has wildcards.
func IsGlob(topic string) bool { return strings.ContainsAny(topic, "*?") }

// Topics returns the names and globs that the source reads, sorted.
func (s *Source) Topics() []string { return strings.Split(s.Topic, TopicSeparator) }

// TopicsText lists them for people.
func (s *Source) TopicsText(prefix string) string {
	return prefix + strings.Join(s.Topics(), ", "+prefix)
}

// HasManyTopics reports whether the source has a list or a glob, and not just one name.
func (s *Source) HasManyTopics() bool {
	return IsGlob(s.Topic) || strings.Contains(s.Topic, TopicSeparator)
}

// Matches reports whether a topic, named without the prefix, is one of the source's names or fits one of its globs.
func (s *Source) Matches(topic string) bool {
	return slices.ContainsFunc(s.Topics(), func(pattern string) bool {
		matched, _ := path.Match(pattern, topic) // it has no brackets, so it is well formed
		return matched
	})
}

// TopicFor returns the topic that a file of the source's records stands for. That is the one it is named after,
// or else the first that the source names, or else the first glob with the file's name in it.
func (s *Source) TopicFor(file string) string {
	if !s.HasManyTopics() {
		return s.Topic
	}
	name := strings.Map(func(r rune) rune {
		if r < 0x80 && (r|0x20 >= 'a' && r|0x20 <= 'z' || strings.ContainsRune("0123456789._-", r)) {
			return r
		}
		return '_'
	}, filepath.Base(file))
	stem := strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".zst")
	if stem = strings.TrimSuffix(stem, path.Ext(stem)); s.Matches(stem) {
		return stem
	}
	topics := s.Topics()
	if i := slices.IndexFunc(topics, func(topic string) bool { return !IsGlob(topic) }); i >= 0 {
		return topics[i]
	}
	return strings.NewReplacer("*", stem, "?", "_").Replace(topics[0])
}

// HasGlobs reports whether the job's topics depend on what the cluster has.
func (j *Job) HasGlobs() bool {
	return slices.ContainsFunc(j.Sources, func(s *Source) bool { return IsGlob(s.Topic) })
}

// SourceTopics returns, by source, the sorted topics that each reads: all that it names, and those of the cluster's that
// fit its globs. All these names have the prefix.
//
// A topic has one reader: the source that names it, or else the first whose glob it fits. A glob takes in nothing that
// the job writes, and neither Kafka's own topics nor any job's shuffle and changelog.
func (j *Job) SourceTopics(prefix string, existing []string) [][]string {
	topics, taken := make([][]string, len(j.Sources)), map[string]bool{}
	for i, s := range j.Sources {
		for _, name := range s.Topics() {
			if !IsGlob(name) {
				topics[i], taken[prefix+name] = append(topics[i], prefix+name), true
			}
		}
	}
	for _, out := range j.Outputs {
		taken[prefix+out.Topic] = true
	}
	for _, suffix := range []string{RejectsSuffix, ShuffleSuffix, StateSuffix} {
		taken[prefix+j.Name+suffix] = true
	}
	for _, name := range existing {
		if job, ok := strings.CutSuffix(name, ShuffleSuffix); ok {
			taken[name], taken[job+StateSuffix] = true, true
		}
	}
	for _, name := range existing {
		own, ok := strings.CutPrefix(name, prefix)
		if !ok || taken[name] || strings.HasPrefix(name, "__") || strings.HasSuffix(name, StagingSuffix) || strings.HasSuffix(name, ReplaySuffix) {
			continue
		}
		if i := slices.IndexFunc(j.Sources, func(s *Source) bool { return s.Matches(own) }); i >= 0 {
			topics[i] = append(topics[i], name)
		}
	}
	for i := range topics {
		slices.Sort(topics[i])
	}
	return topics
}
