package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/group"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/state"
)

// A View is what an instance can tell of the job's state, between two rebalances. It is safe for concurrent use.
type View struct {
	Shards   int
	Own      []int32 // the shards that it has
	Inactive bool    // another version of the job is at work

	standbys *standbys
	program  *processors.Program
	store    *state.Store
	cluster  *kafka.Cluster
	names    names
}

// Job returns the job that the service runs.
func (s *Service) Job() *plan.Job { return s.job }

// View returns nil while the instance is starting or recovering.
func (s *Service) View() *View { return s.view.Load() }

func (s *session) publishView() {
	s.view.Store(&View{
		Shards: s.topics.shards(), Own: slices.Sorted(maps.Keys(s.inboxes.tags)), Inactive: s.assignment != nil && s.assignment.Inactive,
		standbys: s.standbys, program: s.program, store: s.store, cluster: s.cluster, names: s.names,
	})
}

// Group names the job among those of its cluster.
func (v *View) Group() string { return v.names.group }

// NewQuery is as processors.Program.NewQuery.
func (v *View) NewQuery(node string, wanted map[string]*string) (*processors.Query, error) {
	return v.program.NewQuery(node, wanted)
}

// Read runs a query on one of the instance's own shards, as its last commit left it.
func (v *View) Read(q *processors.Query, shard int32, search operator.Search) (operator.Page, error) {
	if !slices.Contains(v.Own, shard) {
		return operator.Page{}, fmt.Errorf("shard %d is not here", shard)
	}
	snapshot, err := v.store.Snapshot(shard)
	if err != nil {
		return operator.Page{}, err
	}
	page, err := q.Run(snapshot, search)
	return page, errors.Join(err, snapshot.Close())
}

// Sizes returns roughly the bytes that each node keeps in one of the instance's own shards.
func (v *View) Sizes(shard int32) (map[string]int64, error) {
	snapshot, err := v.store.Snapshot(shard)
	if err != nil {
		return nil, err
	}
	sizes, err := v.program.Sizes(snapshot)
	return sizes, errors.Join(err, snapshot.Close())
}

// Roster asks Kafka what each instance has, and which were stopped.
func (v *View) Roster(ctx context.Context) (group.Roster, error) {
	return group.RosterOf(ctx, v.cluster, v.names.group, v.names.shuffle)
}

// Owners asks Kafka for the addresses of the shards' owners.
func (v *View) Owners(ctx context.Context) (map[int32]string, error) {
	all, err := group.Owners(ctx, v.cluster, v.names.group)
	owners := map[int32]string{}
	for p, address := range all {
		if p.Topic == v.names.shuffle && address != "" {
			owners[p.Index] = address
		}
	}
	return owners, err
}

// Standbys returns the instance's own standbys, as they are now.
func (v *View) Standbys() []Standby { return v.standbys.list() }
