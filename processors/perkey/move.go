package perkey

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// Move moves an operator's table. An Owner's number is unique only on its shard, so each gets a new one. What
// deleted values have left to be purged stays behind.
func Move(m *operator.Move) {
	m.Each([]byte{valueKind}, []byte{valueKind + 1}, func(old *operator.Context, key, chunk []byte) {
		to := m.Owner(key[1 : len(key)-len(firstChunk)]).State
		r := wire.NewReader(chunk[1:])
		if owner := r.Uvarint(); owner != 0 && bytes.HasSuffix(key, firstChunk) {
			number := to.NextSerial()
			was, is := keyspace.AppendOrdinal([]byte{ownedKind}, owner), keyspace.AppendOrdinal([]byte{ownedKind}, number)
			old.State.Scan(was, append(slices.Clip(was), math.MaxUint8), func(owned, value []byte) bool {
				to.Put(slices.Concat(is, owned[len(was):]), value)
				return true
			})
			chunk = append(binary.AppendUvarint([]byte{chunk[0]}, number), r.Rest()...)
		}
		to.Put(key, chunk)
	})
}
