package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kadm"
)

// measureHandover builds up ten million keys, and then adds, stops and kills instances under live load.
func (r *rig) measureHandover(ctx context.Context) error {
	keys := max(2000, scaled(10_000_000, r.Scale))
	return r.tryLiveWithKeys(ctx, keys, func(ctx context.Context, f *liveFeed) error {
		h := handovers{f, count(keys) + " keys"}
		return errors.Join(h.measure(ctx, 0), h.measure(ctx, 1))
	})
}

// handovers has instances come with an empty disk, and go.
type handovers struct {
	*liveFeed
	keys string
}

func (h handovers) measure(ctx context.Context, standbys int) error {
	serve := func(name string) (*process, error) {
		return h.serve(ctx, h.input, append(h.settingsOf(name), fmt.Sprint("WEIR_STANDBYS=", standbys))...)
	}
	stays, err := serve("a")
	if err != nil {
		return err
	}
	defer func() { stays.stop(syscall.SIGTERM) }()
	if err := h.settle(ctx, stays); err != nil {
		return err
	}
	// Each newcomer replaces the instance before it, whose disk would still have nearly all of every shard.
	name := "a"
	for round := range h.Rounds {
		next := fmt.Sprint("s", standbys, "r", round)
		var comes *process
		err := h.pause(ctx, standbys, "adding an instance", func() (_ *process, err error) {
			if comes, err = serve(next); err != nil {
				return nil, err
			}
			return comes, h.awaitShards(ctx, comes, next, 4)
		})
		if comes == nil {
			return err
		}
		goes := stays
		stays = comes
		defer goes.kill()
		if err := errors.Join(err, h.settle(ctx, stays)); err != nil {
			return err
		}
		title, signal := "removing an instance", os.Signal(syscall.SIGTERM)
		if standbys > 0 {
			title, signal = "losing a machine", os.Kill
			if err := h.awaitWarm(ctx, stays, next); err != nil {
				return err
			}
		}
		if err := h.pause(ctx, standbys, title, func() (*process, error) {
			goes.stop(signal)
			return stays, h.awaitShards(ctx, stays, next, 8)
		}); err != nil {
			return err
		}
		if err := os.RemoveAll(filepath.Join(h.dir, name)); err != nil {
			return err
		}
		name = next
	}
	stays.stop(syscall.SIGTERM)
	return os.Rename(filepath.Join(h.dir, name), filepath.Join(h.dir, "a"))
}

// pause records how long a change takes, and the longest that any probe waited for its update meanwhile and just after.
func (h handovers) pause(ctx context.Context, standbys int, title string, change func() (*process, error)) error {
	began := time.Now()
	running, err := change()
	if err != nil {
		return err
	}
	took := time.Since(began)
	delays, err := h.delays(ctx, running, began.Add(-time.Second), 4*time.Second)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s, WEIR_STANDBYS=%d, %s: ", h.keys, standbys, title)
	return h.record(figure(name+"longest wait for an update", slices.Max(delays), "s"), figure(name+"time until the shards have moved", took.Seconds(), "s"))
}

// awaitShards waits until the group has given an instance that many shards.
func (h handovers) awaitShards(ctx context.Context, running *process, instance string, shards int) error {
	log.Print("waiting until ", instance, " has ", shards, " shards")
	return poll(ctx, 100*time.Millisecond, func() (bool, error) {
		groups, err := h.admin.DescribeGroups(ctx, h.id)
		return slices.ContainsFunc(groups[h.id].Members, func(m kadm.DescribedGroupMember) bool {
			return m.InstanceID != nil && *m.InstanceID == instance && shardsOf(m, h.id+".shuffle") == shards
		}), errors.Join(err, running.alive())
	})
}

func shardsOf(m kadm.DescribedGroupMember, shuffle string) (n int) {
	if assigned, ok := m.Assigned.AsConsumer(); ok {
		for _, topic := range assigned.Topics {
			if topic.Topic == shuffle {
				n += len(topic.Partitions)
			}
		}
	}
	return n
}

// awaitWarm waits until an instance has told the group that its four standbys have caught up.
func (h handovers) awaitWarm(ctx context.Context, running *process, instance string) error {
	return poll(ctx, 100*time.Millisecond, func() (bool, error) {
		groups, err := h.admin.DescribeGroups(ctx, h.id)
		return slices.ContainsFunc(groups[h.id].Members, func(m kadm.DescribedGroupMember) bool {
			joined, ok := m.Join.AsConsumer()
			return ok && m.InstanceID != nil && *m.InstanceID == instance && strings.Count(gjson.GetBytes(joined.UserData[1:], "standbys").Raw, "true") == 4
		}), errors.Join(err, running.alive())
	})
}
