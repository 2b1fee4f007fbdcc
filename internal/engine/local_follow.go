package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

const (
	// followInterval is how often a followed run writes its rows.
	followInterval = 200 * time.Millisecond
	// A pipe's backlog ends at its first pause, or after this long.
	pipeBacklog = 5 * time.Second
	// partitionsInterval is how often a followed topic is asked whether it has grown.
	partitionsInterval = 5 * time.Second
)

// FollowInputs runs a job over inputs that may never end, until they do or ctx does. After each commit it calls
// written, and says whether the run has caught up with what the inputs held at its start.
//
// No window closes before then, so none of those records is late. A later one is late only if its window has closed.
func FollowInputs(ctx context.Context, job *plan.Job, in Inputs, sink Sink, tuning Tuning, written func(caughtUp bool) error) (err error) {
	in = in.withTwins(job)
	r, err := OpenLocal(ctx, job, plan.Run{Lenient: true}, sink, tuning)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, r.Close()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f := &follower{
		topicReader: topicReader{run: r, cluster: in.Cluster, follows: true}, began: time.Now(),
		blocks: make(chan fileBlock), grown: make(chan growth), watermarks: slices.Repeat([]int64{shuffle.Never}, len(job.Sources)),
	}
	defer f.close()
	if err := f.loadTables(ctx, in); err != nil {
		return err
	}
	if err := f.open(in.Topics, false); err != nil {
		return err
	}
	for topic := range f.readers {
		go f.watchPartitions(ctx, topic)
	}
	for _, source := range job.Sources {
		if !slices.ContainsFunc(in.Topics, func(t Topic) bool { return t.Source == source }) {
			l := &lane{source: source, relay: newRelay(noTimes)}
			f.lanes = append(f.lanes, l)
			go f.readFiles(ctx, l, in.Files)
		}
	}
	return f.follow(ctx, written)
}

type follower struct {
	topicReader
	began      time.Time
	live       time.Time // when all lanes had caught up; zero before
	blocks     chan fileBlock
	grown      chan growth
	watermarks []int64 // by source, as last announced
}

// A fileBlock is the next block of a lane. Without a block, it is the lane's end.
type fileBlock struct {
	lane       *lane
	feed       plan.Feed
	block      *format.Block
	partition  int32
	startsFile bool
	streamed   bool
	err        error
}

// A growth is the new partitions of a topic.
type growth struct {
	topic    *Topic
	from, to int32
}

func (f *follower) readFiles(ctx context.Context, l *lane, files []File) {
	send := func(b fileBlock) error {
		select {
		case f.blocks <- b:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	var err error
	for i := 0; i < len(files) && err == nil; i++ {
		if files[i].Source != l.source {
			continue
		}
		startsFile := true
		err = readBlocks(files[i], f.run.tuning.Registry, func(feed plan.Feed, block *format.Block) error {
			b := fileBlock{lane: l, feed: feed, block: block, partition: int32(i), startsFile: startsFile, streamed: files[i].Streamed}
			startsFile = false
			return send(b)
		})
	}
	_ = send(fileBlock{lane: l, err: err}) // it fails only once nobody listens
}

func (f *follower) watchPartitions(ctx context.Context, topic *Topic) {
	known := int32(len(topic.Bounds))
	for tick := time.Tick(partitionsInterval); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		// Trouble with the topic shows, with its cause, where it is read.
		if now, _, _ := f.cluster.Locate(ctx, topic.Name); now.Partitions > known {
			select {
			case f.grown <- growth{topic, known, now.Partitions}:
				known = now.Partitions
			case <-ctx.Done():
			}
		}
	}
}

func (f *follower) follow(ctx context.Context, written func(caughtUp bool) error) (err error) {
	tick := time.Tick(followInterval)
	for err == nil && slices.ContainsFunc(f.lanes, func(l *lane) bool { return !l.ended }) {
		select {
		case c := <-f.chunks:
			err = f.take(ctx, c)
		case b := <-f.blocks:
			err = f.takeBlock(ctx, b)
		case g := <-f.grown:
			for i := g.from; i < g.to; i++ {
				f.add(g.topic, kafka.Partition{Topic: g.topic.Name, Index: i}, kafka.Bounds{})
			}
		case <-tick:
			if err = f.advance(ctx); err == nil {
				err = written(!f.live.IsZero())
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return err
	}
	return f.run.finishLanes(ctx, f.lanes)
}

func (f *follower) takeBlock(ctx context.Context, b fileBlock) error {
	l := b.lane
	if b.block == nil {
		l.ended, l.caughtUp = true, true
		return b.err
	}
	l.lastRead, l.streamed = time.Now(), b.streamed
	defer func() { l.lastRead = time.Now() }() // the time that a commit takes is no pause of the input
	return f.run.submit(ctx, blockRun(b.feed, b.block, &l.relay, b.partition, b.startsFile))
}

// advance announces the watermarks, once there is no backlog, and writes all that follows from the input so far.
func (f *follower) advance(ctx context.Context) error {
	r, now := f.run, time.Now()
	for _, l := range f.lanes {
		l.caughtUp = l.caughtUp || l.streamed && (now.Sub(l.lastRead) > followInterval/2 || now.Sub(f.began) > pipeBacklog)
	}
	if f.live.IsZero() && !slices.ContainsFunc(f.lanes, func(l *lane) bool { return !l.caughtUp }) {
		f.live = now
	}
	r.inBacklog = f.live.IsZero()
	if err := r.finishRuns(ctx); err != nil {
		return err
	}
	for i := 0; i < len(r.job.Sources) && !f.live.IsZero(); i++ {
		r.news.progress = append(r.news.progress, f.progress(r.job.Sources[i], now))
	}
	return r.catchUp(ctx)
}

// progress gives a source one watermark. A lane holds it back while it lags, and from each live record until it is idle.
func (f *follower) progress(source *plan.Source, now time.Time) shuffle.Progress {
	newest, slowest, lastRead, ended := int64(shuffle.Never), int64(shuffle.Forever), f.live, true
	for _, l := range f.lanes {
		if l.source != source {
			continue
		}
		own := l.relay.Value().newest
		newest, ended = max(newest, own), ended && l.ended
		isActive := l.lastRead.After(f.live) && (source.Idle == 0 || now.Sub(l.lastRead) < source.Idle)
		if !l.ended && (l.lagging || isActive) {
			slowest = min(slowest, own)
		}
		if l.lagging {
			lastRead = now
		} else if l.lastRead.After(lastRead) {
			lastRead = l.lastRead
		}
	}
	watermark := &f.watermarks[source.Index]
	*watermark = max(*watermark, plan.Shift(min(newest, slowest), -source.Lateness))
	p := shuffle.Progress{Source: source.ID(), Partitions: 1, Newest: newest, Watermark: *watermark}
	if silence := now.Sub(lastRead); ended {
		p.Watermark, p.Silence = newest, 1
	} else if source.Idle != 0 && silence >= source.Idle {
		p.Silence = silence
	}
	return p
}
