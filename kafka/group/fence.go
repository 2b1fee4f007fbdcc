package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

// ErrFenced means that a transaction speaks for a partition that this member has not owned throughout.
var ErrFenced = errors.New("this instance no longer owns its partitions")

var errLeftBehind = conn.Permanent(fmt.Errorf("%w: the group has moved on without it", ErrFenced))

// An Identity is what the group's coordinator knows a member by, in one generation.
type Identity struct {
	MemberID   string
	Generation int32
}

// A Fence admits a commit only for partitions that the member has owned ever since the fence was made.
type Fence struct {
	Group, Instance string

	ownership *ownership
	version   uint64
}

// Fence returns the fence for a transaction that begins now.
func (m *Member) Fence() Fence {
	o := m.ownership
	o.mu.Lock()
	defer o.mu.Unlock()
	return Fence{Group: m.options.Name, Instance: m.options.Instance, ownership: o, version: o.version}
}

// Commit calls send with the identity under which to commit the offsets. If the coordinator calls that outdated,
// Commit waits out the rebalance and tries again. If the member has lost one of the partitions, the error is ErrFenced.
func (f Fence) Commit(ctx context.Context, offsets map[kafka.Partition]kafka.Offset, send func(Identity) error) error {
	for {
		id, err := f.check(offsets)
		if err != nil {
			return err
		}
		switch err := send(id); {
		case errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.RebalanceInProgress):
			if err := f.awaitRebalance(ctx, id); err != nil {
				return err
			}
		case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.FencedInstanceID):
			return errLeftBehind
		default:
			return err
		}
	}
}

func (f Fence) check(offsets map[kafka.Partition]kafka.Offset) (Identity, error) {
	o := f.ownership
	o.mu.Lock()
	defer o.mu.Unlock()
	for p := range offsets {
		if since, owned := o.owned[p]; !owned || since > f.version {
			return Identity{}, conn.Permanent(fmt.Errorf("%w: %s was not its own throughout the transaction", ErrFenced, p))
		}
	}
	return o.identity, nil
}

// awaitRebalance waits until the member has a newer identity, or has lost its partitions.
func (f Fence) awaitRebalance(ctx context.Context, outdated Identity) error {
	o := f.ownership
	o.mu.Lock()
	current, joining, changed := o.identity, o.joining, o.changed
	o.mu.Unlock()
	if current != outdated {
		return nil
	}
	if !joining {
		return errLeftBehind
	}
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for a rebalance: %w", ctx.Err())
	}
}
