//go:build unix

package integration

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/integration/internal/proxy"
	"github.com/weir/weir/internal/testkit/s3test"
)

// withArchives gives a stream and a report with updates of a workload an archive in the site's folder.
func withArchives(job string) string {
	const archive = "    archive: {to: archive, every: 300ms}\n"
	return strings.NewReplacer("  copies:\n", "  copies:\n"+archive, "  overall:\n", "  overall:\n"+archive).Replace(job)
}

func archiveFaults() []fault {
	return []fault{
		{"archive's intent unanswered", quick, func(h *harness, m *member) {
			h.onArchiveCommit(m, true, func() proxy.Fate { return proxy.LoseReply })
		}},
		{"kill after archive's intent", slow, func(h *harness, m *member) { h.killAtArchiveCommit(m, true, proxy.Deliver) }},
		{"kill after archive's files", slow, func(h *harness, m *member) { h.killAtArchiveCommit(m, false, proxy.LoseRequest) }},
		{"freeze after archive's intent", slow, (*harness).freezeArchive},
	}
}

func (h *harness) killAtArchiveCommit(m *member, ofIntent bool, fate proxy.Fate) {
	doomed := m.process
	h.onArchiveCommit(m, ofIntent, func() proxy.Fate {
		doomed.kill()
		return fate
	})
	m.restart()
}

// freezeArchive lets a member write its files only after another has written them, and later ones.
func (h *harness) freezeArchive(m *member) {
	frozen := m.process
	h.onArchiveCommit(m, true, func() proxy.Fate {
		_ = frozen.cmd.Process.Signal(syscall.SIGSTOP) // had it ended, the test would have failed
		return proxy.Deliver
	})
	h.awaitFlowWithout(m)
	h.awaitRead("rough.copies.archive", "rough.copies")
	frozen.signal(syscall.SIGCONT)
}

// onArchiveCommit waits until a member commits an intent, or else a run's end, and lets decide say what becomes of that.
func (h *harness) onArchiveCommit(m *member, ofIntent bool, decide func() proxy.Fate) {
	var taken atomic.Bool
	decided := make(chan struct{})
	defer m.network.Intercept(kmsg.OffsetCommit, func(request kmsg.Request) proxy.Fate {
		commit := request.(*kmsg.OffsetCommitRequest)
		if !strings.HasSuffix(commit.Group, ".copies.archive") {
			return proxy.Deliver
		}
		run := gjson.Parse(*commit.Topics[0].Partitions[0].Metadata)
		if isIntent := run.Get("from").Int() < run.Get("to").Int(); isIntent != ofIntent || taken.Swap(true) {
			return proxy.Deliver
		}
		defer close(decided)
		return decide()
	})()
	h.awaitClosed(decided, m.name+" to commit to the archive's group")
}

// archivesDifference says how the archives differ from their topics.
func (h *harness) archivesDifference() error {
	files := map[string][]byte{}
	root := os.DirFS(filepath.Join(h.dir, "archive"))
	h.must(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(root, name)
		}
		return err
	}))
	return errors.Join(
		compare("archived stream rows", every(h.archived(files, "copies/")), every(h.read("rough.copies"))),
		compare("archived final rows", every(h.archived(files, "overall/")), finals(h.read("rough.overall"))))
}

// archived returns the rows in the visible files under a prefix.
func (s *site) archived(files map[string][]byte, prefix string) (rows []*kgo.Record) {
	for name, data := range files {
		if !strings.HasPrefix(name, prefix) || strings.Contains(name, "/.") {
			continue
		}
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		s.must(err)
		lines, err := io.ReadAll(unzipped)
		s.must(err)
		for line := range bytes.Lines(lines) {
			rows = append(rows, &kgo.Record{Value: bytes.TrimSpace(line)})
		}
	}
	return rows
}

func TestAnAbsentBucketDelaysOnlyTheArchive(t *testing.T) {
	bucket := s3test.New(t)
	s := newShop(t, 1)
	archived := strings.Replace(minutes, "{from:", "{archive: {to: 's3://"+bucket.Name+"/shop', every: 100ms}, from:", 1)
	a := s.instance("a", shop(archived))
	a.command("run").expectExit(2, "set WEIR_S3_ENDPOINT")
	a = a.with("WEIR_S3_ENDPOINT="+bucket.Endpoint.String(), "WEIR_S3_ACCESS_KEY_ID="+s3test.KeyID, "WEIR_S3_SECRET_ACCESS_KEY="+s3test.Secret)

	s.send("sales", 0, sale(1, "apple", 1), sale(3601, "pear", 2))
	p := a.start()
	p.awaitLog("the archive of minutes is delayed")
	s.eventually("shop.minutes", every, "0 60 apple 1")
	bucket.Create()
	s.awaitRead("shop.minutes.archive", "shop.minutes")
	p.kill()
	a.drain()

	files := bucket.Files()
	s.must(compare("first hour", every(s.archived(files, "shop/minutes/date=1970-01-01/hour=00/")), []string{"0 60 apple 1"}))
	s.must(compare("all", every(s.archived(files, "")), []string{"0 60 apple 1", "3600 3660 pear 2"}))
	if strings.Contains(p.log(), s3test.Secret) {
		t.Error("the log shows the secret")
	}
}
