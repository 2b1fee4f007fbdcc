package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// A source may read several topics, and with a glob the cluster decides which.
//
// To the shards they are one topic, whose partitions are numbered across them all. That numbering holds for one set of
// topics. When the set changes, each instance drops its uncommitted work and joins the group anew, where members with
// different sets never work at the same time. The new set has a new incarnation, so the shards forget the source's
// progress, and close nothing until they have heard from every partition again.

// A topicSet is the topics of one source, sorted by name.
type topicSet []kafka.Topic

// incarnation tells the set from any other.
func (set topicSet) incarnation() (sum uint64) {
	for _, topic := range set {
		sum += incarnation(topic)
	}
	return sum
}

func (set topicSet) place(name string) int {
	return slices.IndexFunc(set, func(t kafka.Topic) bool { return t.Name == name })
}

// number tells a partition from all others of the set, however the topics grow.
func (set topicSet) number(p kafka.Partition) int32 {
	return p.Index*int32(len(set)) + int32(set.place(p.Topic))
}

// partitions counts them all, with what the group's leader has counted. That may be nil.
func (set topicSet) partitions(counts map[string]int32) (n int32) {
	for _, topic := range set {
		n += max(topic.Partitions, counts[topic.Name])
	}
	return n
}

// sourceNames lists all the topics that the job's sources read.
func (t *topics) sourceNames() (names []string) {
	for _, topic := range slices.Concat(t.sets...) {
		names = append(names, topic.Name)
	}
	return names
}

// readerOf returns the index of the source that reads a topic, or -1.
func (t *topics) readerOf(name string) int {
	return slices.IndexFunc(t.sets, func(set topicSet) bool { return set.place(name) >= 0 })
}

// findSourceTopics waits until every source has a topic, and all that are named exist.
func (in *instance) findSourceTopics(ctx context.Context) ([]topicSet, error) {
	names, err := in.awaitGlobs(ctx)
	if err != nil {
		return nil, err
	}
	sets := make([]topicSet, len(names))
	for i, source := range in.job.Sources {
		in.setUnready("waiting for topic " + source.TopicsText(in.options.Prefix))
		sets[i] = make(topicSet, len(names[i]))
		asking, ctx := errgroup.WithContext(ctx)
		asking.SetLimit(16)
		for k, name := range names[i] {
			asking.Go(func() (err error) {
				if slices.Contains(source.Topics(), name[len(in.options.Prefix):]) {
					sets[i][k], err = in.cluster.AwaitTopic(ctx, name)
					return err
				}
				var found bool
				if sets[i][k], found, err = in.cluster.Topic(ctx, name); err == nil && !found {
					return errTopicsChanged
				}
				return err
			})
		}
		if err := asking.Wait(); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

func (in *instance) awaitGlobs(ctx context.Context) ([][]string, error) {
	for {
		names, _, err := in.matchTopics(ctx)
		unmatched := slices.IndexFunc(names, func(topics []string) bool { return topics == nil })
		if err != nil || unmatched < 0 {
			return names, err
		}
		source := in.job.Sources[unmatched]
		if _, waited := in.awaited.LoadOrStore(source, true); !waited {
			in.log.Warn("waiting for a topic that does not exist yet", "topic", source.TopicsText(in.options.Prefix))
		}
		in.setUnready("waiting for topic " + source.TopicsText(in.options.Prefix))
		select {
		case <-time.After(globInterval / 4):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// matchTopics returns the names of each source's topics as they are now, and how many partitions it had to list for that.
func (in *instance) matchTopics(ctx context.Context) (names [][]string, listed int, err error) {
	var existing []string
	if in.job.HasGlobs() {
		if existing, listed, err = in.cluster.ListTopics(ctx); err != nil {
			return nil, 0, err
		}
	}
	return in.job.SourceTopics(in.options.Prefix, existing), listed, nil
}

var errTopicsChanged = errors.New("other topics match the job's globs now")

const (
	// globInterval is how often a job that commits nothing looks for new topics.
	globInterval = 2 * time.Second
	// After the cluster's topics have been listed, there is a pause of listingCost for each partition beyond cheapListing.
	cheapListing, listingCost = 5000, 50 * time.Microsecond
)

// A globWatch notices when other topics match the job's globs.
type globWatch struct {
	mu   sync.Mutex
	next time.Time
}

// checkGlobs comes before each commit of the sources' progress. A topic that was made before one of the commit's records
// was written is in the list by then, so that record cannot close a window over it. On a cluster so large that listing it
// would be a burden, some commits go without.
func (s *scope) checkGlobs() error {
	if !s.job.HasGlobs() || s.options.Drain {
		return nil
	}
	w := &s.globs
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Now().Before(w.next) {
		return nil
	}
	names, listed, err := s.matchTopics(s.ctx)
	if err != nil {
		return err
	}
	w.next = time.Now().Add(time.Duration(max(listed-cheapListing, 0)) * listingCost)
	if !slices.Equal(slices.Concat(names...), s.topics.sourceNames()) {
		return errTopicsChanged
	}
	return nil
}

// watchGlobs ends the session once checkGlobs fails.
func (s *session) watchGlobs() {
	for s.job.HasGlobs() {
		select {
		case <-time.After(globInterval):
		case <-s.ctx.Done():
			return
		}
		if err := s.checkGlobs(); err != nil && s.ctx.Err() == nil {
			s.fail(err)
			return
		}
	}
}

// leaveIfChanged has the instance join anew if it is in the group for other topics.
func (in *instance) leaveIfChanged(ctx context.Context, t *topics) {
	names := t.sourceNames()
	if in.group != nil && !slices.Equal(names, in.joinedFor) {
		except := func(a, b []string) string {
			return fmt.Sprint(slices.DeleteFunc(slices.Clone(a), func(name string) bool { return slices.Contains(b, name) }))
		}
		in.log.Info("the sources' topics have changed", "new", except(names, in.joinedFor), "gone", except(in.joinedFor, names))
		in.leave(ctx)
		in.group = nil
		in.ownership.revoke(nil, true)
	}
	in.joinedFor = names
}

// isNewTopic reports whether a topic without positions has appeared since its source first ran. It also returns
// the incarnation of the topics that the source had then.
func (s *Service) isNewTopic(t *topics, source *plan.Source, past history) (isNew bool, first uint64) {
	if !plan.IsGlob(source.Topic) {
		return false, 0
	}
	now := t.sets[source.Index].incarnation()
	for p, at := range past.positions {
		if at.FirstTopics != 0 && s.matches(source, p.Topic) {
			return at.FirstTopics != now || at.Initial == 0, at.FirstTopics
		}
	}
	_, awaited := s.awaited.Load(source)
	return awaited, now
}

// matches reports whether a topic, named with the prefix, is or was one that the source would read.
func (s *Service) matches(source *plan.Source, topic string) bool {
	own, ok := strings.CutPrefix(topic, s.options.Prefix)
	return ok && source.Matches(own)
}
