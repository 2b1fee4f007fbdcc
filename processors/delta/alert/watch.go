package alert

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/operator"
)

// A watch is what an alert stores for a key whose row meets the condition. This is a stored format.
type watch struct {
	owner uint64 // the version of the alert that has counted the rows
	rows  int64
	state state
	began int64 // the event time since which it waits, or unknown
	row   []byte
}

type state byte

const (
	waiting state = iota
	firing
	inherited // an earlier version has fired it, and this one has yet to
)

// unknown is the start of a wait until a tick tells the time.
const unknown = shuffle.Never

// ownerOf tells an alert from all those whose watches it may inherit.
func ownerOf(c *operator.Context) uint64 { return c.Stage.ID + uint64(c.Born) }

// readWatch keeps of another owner's watch only when it began, and whether it has fired.
func readWatch(value []byte, owner uint64) watch {
	if len(value) == 0 {
		return watch{owner: owner, began: unknown}
	}
	r := wire.NewReader(value)
	w := watch{r.Uint64(), r.Varint(), state(r.Byte()), r.Varint(), r.Rest()}
	if w.owner == owner {
		return w
	}
	if w.state == firing {
		w.state = inherited
	}
	return watch{owner: owner, state: w.state, began: w.began}
}

func (w *watch) encode() []byte {
	head := binary.AppendVarint(binary.BigEndian.AppendUint64(nil, w.owner), w.rows)
	return append(binary.AppendVarint(append(head, byte(w.state)), w.began), w.row...)
}

// isUntimed reports whether the watch has neither fired nor a known start.
func (w *watch) isUntimed() bool { return w.state == waiting && w.began == unknown }
