package state

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestReopenAndDrop(t *testing.T) {
	fs := vfs.NewMem()
	store := openStore(t, fs)
	for _, id := range []int32{0, 1, 2, math.MaxInt32} {
		fill(t, openShard(t, store, id, 0), 1)
	}
	must(t, store.Restore(3).Commit(Mark{}))
	must(t, store.Drop(1))
	must(t, store.Close())
	if err := store.Flush(); !errors.Is(err, errClosed) {
		t.Errorf("Flush after Close: %v", err)
	}

	reopened := openStore(t, fs)
	if id := reopened.InstanceID(); id != store.InstanceID() || id == openStore(t, vfs.NewMem()).InstanceID() {
		t.Errorf("the instance ID %q is not its folder's own", id)
	}
	marks, err := reopened.Marks()
	must(t, err)
	if want := (map[int32]Mark{0: markAt(1), 2: markAt(1), 3: {}, math.MaxInt32: markAt(1)}); !maps.Equal(marks, want) {
		t.Errorf("got marks %v, want %v", marks, want)
	}
	if _, found, err := reopened.Mark(1); found || err != nil {
		t.Errorf("the dropped shard's mark: %v, %v", found, err)
	}
	wantContents(t, reopened, 1, nil)
	wantContents(t, reopened, 2, contents{"key-0000000": "key-0000000"})
}

func TestLock(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(dir, Options{})
	must(t, err)
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), dir) {
		t.Errorf("second Open: %v", err)
	}
	must(t, first.Close())
	second, err := Open(dir, Options{})
	must(t, err)
	must(t, second.Close())
}

func TestFolderThatCannotBeMade(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	if _, err := Open(file, Options{}); err == nil || errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v", err)
	}
}

func TestNewerFolderIsRefusedAndKept(t *testing.T) {
	fs := vfs.NewMem()
	store := openStore(t, fs)
	fill(t, openShard(t, store, 0, 0), 1)
	must(t, store.Close())
	identity, err := store.folder.read(identityFile)
	must(t, err)
	must(t, store.folder.write(identityFile, "weir state 2\nsomething else"))
	if _, err := Open(testDir, Options{FS: fs}); !errors.Is(err, ErrNewerFormat) {
		t.Fatalf("got %v", err)
	}
	must(t, store.folder.write(identityFile, identity))
	wantContents(t, openStore(t, fs), 0, contents{"key-0000000": "key-0000000"})
}

func TestRestoreChecksRecords(t *testing.T) {
	store := openStore(t, vfs.NewMem())
	r := store.Restore(7)
	for _, bad := range []struct{ key, value, want string }{
		{"", "v", "did not write"},
		{"\x00k", "v", "did not write"},
		{"\x01k", "", "did not write"},
		{"\x02k", "v", "newer release"},
	} {
		if err := r.Add([]byte(bad.key), []byte(bad.value)); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("Add(%q, %q) = %v, want %q", bad.key, bad.value, err, bad.want)
		}
	}
	must(t, r.Add([]byte{LedgerPrefix, 'k'}, []byte("v")))
	must(t, r.Add([]byte("\x01kept"), []byte("v")))
	must(t, r.Commit(markAt(2)))
	if r.Bytes() != 0 {
		t.Errorf("%d bytes are left after Commit", r.Bytes())
	}
	must(t, r.Add([]byte("\x01discarded"), []byte("v")))
	r.Close()
	wantContents(t, store, 7, contents{"kept": "v"})
}

var writeFixture = flag.Bool("write-fixture", false, "add a folder in the present format to testdata")

// writeSample is what each folder in testdata was made with. It returns the changelog.
func writeSample(t *testing.T, store *Store) (changelog string) {
	shard := openShard(t, store, 258, 1<<20)
	commit := func(offset int) {
		changes := shard.Freeze()
		for key, value := range changes.All() {
			changelog += fmt.Sprintf("%x=%x ", key, value)
		}
		must(t, changes.Apply(markAt(offset)))
		must(t, store.Flush())
	}
	shard.Put([]byte("b"), []byte("2"))
	shard.Put([]byte("a"), []byte("1"))
	commit(2)
	shard.Delete([]byte("b"))
	shard.Put([]byte("\xff"), []byte("\x00"))
	commit(4)
	return changelog
}

// TestStoredFormat fails when a change would strand users' state. Never rewrite a fixture: add one.
func TestStoredFormat(t *testing.T) {
	if got, want := writeSample(t, openStore(t, vfs.NewMem())), "0162=32 0161=31 0162= 01ff=00 "; got != want {
		t.Errorf("the changelog is %q, want %q", got, want)
	}
	if *writeFixture {
		store, err := Open(fmt.Sprintf("testdata/format%d", formatVersion), Options{})
		must(t, err)
		writeSample(t, store)
		must(t, store.Close())
	}
	for version := 1; version <= formatVersion; version++ {
		fs := vfs.NewMem()
		_, err := vfs.Clone(vfs.Default, fs, fmt.Sprintf("testdata/format%d", version), testDir)
		must(t, err)
		store := openStore(t, fs)
		if mark, _, err := store.Mark(258); mark != markAt(4) || err != nil {
			t.Errorf("format %d: got mark %v, %v", version, mark, err)
		}
		wantContents(t, store, 258, contents{"a": "1", "\xff": "\x00"})
	}
}
