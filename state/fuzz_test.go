package state

import (
	"bytes"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Any changelog restores to what a map makes of its good records. In the input, a comma ends a record and = its key.
func FuzzChangelog(f *testing.F) {
	f.Add([]byte("\x01a=1,\x01b=2,\x01a,,\x01=x,\x01\xFF\xFF=3,\xFFledger=4,\x02newer=5,\x00=6,\x01b="))
	store := openStore(f, vfs.NewMem())
	f.Fuzz(func(t *testing.T, changelog []byte) {
		const shard = 1
		must(t, store.Drop(shard))
		restorer, want := store.Restore(shard), contents{}
		defer restorer.Close()
		for i, record := range bytes.Split(changelog, []byte(",")) {
			key, value, hasValue := bytes.Cut(record, []byte("="))
			isOwn := len(key) > 0 && key[0] == FormatByte && (!hasValue || len(value) > 0)
			isLedger := len(key) > 0 && key[0] == LedgerPrefix
			switch err := restorer.Add(key, value); {
			case (err == nil) != (isOwn || isLedger):
				t.Fatalf("%q: %v", record, err)
			case isOwn && hasValue:
				want[string(key[1:])] = string(value)
			case isOwn:
				delete(want, string(key[1:]))
			case len(record) == 0:
				must(t, restorer.Commit(markAt(i)))
			}
		}
		must(t, restorer.Commit(markAt(len(changelog))))
		wantContents(t, store, shard, want)
		wantContents(t, store, shard+1, contents{})
	})
}
