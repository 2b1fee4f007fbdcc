package state

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// commitNumber makes a fixed history's nth commit. Some are larger than a write buffer.
func commitNumber(n int, put func(key, value []byte), remove func(key []byte)) {
	r := rand.New(rand.NewPCG(uint64(n), 2))
	for range 1 + r.IntN(1<<r.IntN(9)) {
		if key := numbered(r.IntN(500)); r.IntN(4) == 0 {
			remove(key)
		} else {
			put(key, fmt.Appendf(nil, "%0300d", r.Int64()))
		}
	}
}

func applyNumber(shard *Shard, n int) error {
	commitNumber(n, shard.Put, shard.Delete)
	return shard.Freeze().Apply(markAt(n))
}

// wantPrefix checks that shard 0 holds the history up to its mark exactly, and returns the mark's offset.
func wantPrefix(t *testing.T, store *Store) int {
	t.Helper()
	mark, _, err := store.Mark(0)
	must(t, err)
	want := contents{}
	for n := 1; n <= int(mark.Offset); n++ {
		commitNumber(n,
			func(key, value []byte) { want[string(key)] = string(value) },
			func(key []byte) { delete(want, string(key)) })
	}
	wantContents(t, store, 0, want)
	return int(mark.Offset)
}

func TestCrashLeavesPrefix(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	fs, flushed, lost := vfs.NewCrashableMem(), 0, 0
	must(t, fs.MkdirAll(testDir, 0o700))
	must(t, (&folder{fs: fs, dir: "/"}).sync())
	for last, round := 0, 0; round < 30; round++ {
		store := openStore(t, fs)
		n := wantPrefix(t, store)
		if n < flushed {
			t.Fatalf("round %d: back at commit %d after flushing %d", round, n, flushed)
		}
		lost += last - n
		shard := openShard(t, store, 0, 16<<(10+r.IntN(5)))
		for range r.IntN(30) {
			n++
			must(t, applyNumber(shard, n))
			if r.IntN(20) == 0 {
				must(t, store.Flush())
				flushed = n
			}
		}
		last, fs = n, fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * r.IntN(3), RNG: r})
		must(t, store.Close())
	}
	if lost == 0 {
		t.Error("no crash lost anything")
	}
}

// fillingDisk refuses the writes that match, once it has let some through.
func fillingDisk(fs vfs.FS, allowed int, matches func(errorfs.Op) bool) vfs.FS {
	var seen atomic.Int64
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		needsSpace := op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose
		if needsSpace && matches(op) && seen.Add(1) > int64(allowed) {
			return syscall.ENOSPC
		}
		return nil
	}))
}

func TestFullDisk(t *testing.T) {
	for name, matches := range map[string]func(errorfs.Op) bool{
		"anything":  func(errorfs.Op) bool { return true },
		"tables":    func(op errorfs.Op) bool { return strings.HasSuffix(op.Path, ".sst") },
		"manifest":  func(op errorfs.Op) bool { return strings.Contains(op.Path, "MANIFEST") },
		"directory": func(op errorfs.Op) bool { return strings.HasSuffix(op.Path, pebbleDir) },
	} {
		t.Run(name, func(t *testing.T) {
			limit := 10
			if name == "anything" {
				limit = 100 // Open alone makes dozens
			}
			for allowed := 0; allowed < limit; allowed += 1 + allowed/32*4 {
				fs := vfs.NewMem()
				before := openStore(t, fs)
				must(t, applyNumber(openShard(t, before, 0, 0), 1))
				must(t, before.Close())

				if err := writeUntilFailure(t, fillingDisk(fs, allowed, matches)); !errors.Is(err, syscall.ENOSPC) {
					t.Fatalf("after %d writes: %v", allowed, err)
				}
				if wantPrefix(t, openStore(t, fs)) == 0 {
					t.Fatalf("after %d writes: a full disk wiped the folder", allowed)
				}
			}
		})
	}
}

func writeUntilFailure(t *testing.T, fs vfs.FS) error {
	store, err := Open(testDir, Options{FS: fs, Memory: tinyMemory})
	if err != nil {
		return err
	}
	shard, err := store.Shard(0, 0)
	for n := 2; err == nil; n++ {
		err = applyNumber(shard, n)
	}
	if failed := <-store.Failed(); !errors.Is(err, failed) || !errors.Is(store.Flush(), failed) {
		t.Errorf("Failed gave %v, but Apply %v and Flush %v", failed, err, store.Flush())
	}
	must(t, store.Close())
	return err
}

func TestWriterWaitsForCompactionsUntilTheDiskFails(t *testing.T) {
	full := make(chan struct{})
	store := openStore(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") && !strings.Contains(op.Path, draftPrefix) {
			<-full
			return syscall.ENOSPC
		}
		return nil
	})))
	shard := openShard(t, store, 0, 0)
	for store.db.Metrics().Levels[0].Sublevels <= maxSublevels {
		shard.Put([]byte("k"), []byte("v"))
		must(t, shard.Freeze().Apply(markAt(1)))
	}
	shard.Put([]byte("k"), []byte("v"))
	go close(full)
	if err := shard.Freeze().Apply(markAt(2)); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}

// TestDamagedFile damages each file in each way. What is read afterwards may be less, but is never wrong.
func TestDamagedFile(t *testing.T) {
	// Among many tables, a compaction may meet the damage first. In a single one, a read must.
	t.Run("many tables", func(t *testing.T) { damageEachFile(t, tinyMemory) })
	t.Run("one table", func(t *testing.T) {
		if damageEachFile(t, defaultMemory*4) == 0 {
			t.Error("no damage got past Open")
		}
	})
}

func damageEachFile(t *testing.T, memory int64) (foundLate int) {
	sound := vfs.NewMem()
	store, err := Open(testDir, Options{FS: sound, Memory: memory})
	must(t, err)
	shard := openShard(t, store, 0, memory)
	for n := 1; n <= 30; n++ {
		must(t, applyNumber(shard, n))
	}
	must(t, store.Close())
	tables, err := sound.List(store.folder.path(pebbleDir))
	must(t, err)
	slices.Sort(tables)
	files := []string{identityFile, trustFile}
	for _, name := range tables {
		files = append(files, sound.PathJoin(pebbleDir, name))
	}

	flip := func(percent int) func([]byte) []byte {
		return func(b []byte) []byte {
			if len(b) > 0 {
				b[len(b)*percent/100] ^= 0x55
			}
			return b
		}
	}
	for _, name := range files {
		for how, damage := range map[string]func([]byte) []byte{
			"start": flip(0), "middle": flip(50), "end": flip(99),
			"cut":     func(b []byte) []byte { return b[:len(b)/2] },
			"removed": nil,
		} {
			t.Run(name+"/"+how, func(t *testing.T) {
				fs := vfs.NewMem()
				_, err := vfs.Clone(sound, fs, testDir, testDir)
				must(t, err)
				rewrite(t, &folder{fs: fs, dir: testDir}, name, damage)
				damaged := openStore(t, fs)
				if _, err := readAll(damaged, 0); err != nil {
					if !errors.Is(err, ErrCorrupt) || !errors.Is(<-damaged.Failed(), ErrCorrupt) {
						t.Fatal(err)
					}
					foundLate++
				}
				must(t, damaged.Close())
				reopened := openStore(t, fs)
				wantPrefix(t, reopened)
				if name != identityFile && reopened.InstanceID() != store.InstanceID() {
					t.Error("the instance ID changed")
				}
			})
		}
	}
	return foundLate
}

func rewrite(t *testing.T, f *folder, name string, change func([]byte) []byte) {
	t.Helper()
	if change == nil {
		must(t, f.fs.Remove(f.path(name)))
		return
	}
	file, err := f.fs.Open(f.path(name))
	must(t, err)
	data, err := io.ReadAll(file)
	must(t, errors.Join(err, file.Close()))
	must(t, f.write(name, string(change(data))))
}
