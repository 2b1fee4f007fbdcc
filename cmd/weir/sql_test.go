package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/format"
)

// command runs the built weir, by the name under which testscript.Main has put it on the PATH.
func command(t *testing.T, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "weir", args...)
	cmd.Env = append(os.Environ(), env...)
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) (stdout, stderr string, code int) {
	t.Helper()
	var out, notes strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &notes
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(out.String()), notes.String(), cmd.ProcessState.ExitCode()
}

func TestSQLValuesPastTheSample(t *testing.T) {
	const sampled = format.SampleRecords + 1000
	csv := "k,n\n" + strings.Repeat("a,1\n", sampled)
	empty := "k,n\n" + strings.Repeat("a,\n", sampled)
	for name, c := range map[string]struct {
		input, query, want string
		code               int
	}{
		"a fraction":          {csv + "a,0.5\n", "select sum(n) as v from T", `{"v":51000.5}`, 0},
		"a null word":         {csv + "a,NA\n", "select count(*) - count(n) as v from T", `{"v":1}`, 0},
		"a text that is kept": {csv + "a,x7\n", "select count(distinct n) as v from T", `{"v":2}`, 0},
		"a text in a sum":     {csv + "a,x7\na,0.5\n", "select sum(n) as v from T", `{"v":51000.5}`, 1},
		"a first value":       {empty + "a,9\na,10\n", "select max(n) as v from T", `{"v":10}`, 0},
		"a new key":           {strings.Repeat(`{"k":1}`+"\n", sampled) + `{"late":2}`, "select sum(late) as v from T", `{"v":2}`, 0},
		"the month first": {"d,n\n" + strings.Repeat("01/01/2026,1\n", sampled) + "01/31/2026,1\n02/03/2026,1\n",
			"select max(d) as v from T", `{"v":"2026-02-03"}`, 0},
		"a time among dates": {"d,n\n" + strings.Repeat("2026-01-01,1\n", sampled) + "2026-01-01 10:00:00,1\n",
			"select max(d) as v from T", `{"v":"2026-01-01T10:00:00Z"}`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := command(t, nil, "sql", strings.Replace(c.query, "T", "-", 1))
			cmd.Stdin = strings.NewReader(c.input)
			if got, notes, code := output(t, cmd); got != c.want || code != c.code {
				t.Errorf("got %s with code %d, want %s with %d\n%s", got, code, c.want, c.code, notes)
			}
		})
	}
}

type endless struct{ n int }

func (e *endless) Read(p []byte) (n int, _ error) {
	for ; len(p)-n > 30; e.n++ {
		n += copy(p[n:], fmt.Sprintf("{\"n\":%d}\n", e.n))
	}
	return n, nil
}

func TestSQLStopsAtItsLimit(t *testing.T) {
	cmd := command(t, nil, "sql", "select n from - where n % 100000 = 0 limit 2 offset 1")
	cmd.Stdin = new(endless)
	if got, notes, code := output(t, cmd); got != "{\"n\":100000}\n{\"n\":200000}" || code != 0 {
		t.Errorf("got %s with code %d\n%s", got, code, notes)
	}
}

// A cluster creates any topic that a client asks it to.
type cluster struct {
	*testing.T
	*kfake.Cluster
	env []string
}

func newCluster(t *testing.T) *cluster {
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.SeedTopics(3, "pay.eu"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	return &cluster{t, fake, []string{"WEIR_BROKERS=" + fake.ListenAddrs()[0]}}
}

func (c *cluster) must(err error) {
	if c.Helper(); err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.ListenAddrs()...), kgo.DefaultProduceTopic("pay.eu"), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	c.must(err)
	c.Cleanup(client.Close)
	return client
}

func (c *cluster) produce(client *kgo.Client, partition int32, values ...string) {
	for _, value := range values {
		r := &kgo.Record{Partition: partition, Key: []byte("k"), Value: []byte(value)}
		if value == "" {
			r.Value = nil
		}
		c.must(client.ProduceSync(c.Context(), r).FirstErr())
	}
}

func payment(clock, shop string, amount float64) string {
	return fmt.Sprintf(`{"ts":"2026-03-01T%s:00Z","shop":%q,"qty":%v}`, clock, shop, amount)
}

func TestSQLOnATopic(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	plain, transactional := c.client(), c.client(kgo.TransactionalID("shop"))
	c.produce(plain, 0, payment("10:00", "a", 1), "", payment("12:00", "b", 2))
	for _, commits := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		c.must(transactional.BeginTransaction())
		c.produce(transactional, 1, payment("09:00", "a", 10))
		c.must(transactional.EndTransaction(t.Context(), commits))
	}
	expect := func(wantCode int, want string, args ...string) string {
		t.Helper()
		got, notes, code := output(t, command(t, c.env, args...))
		if !strings.Contains(got+"\n"+notes, want) || code != wantCode {
			t.Errorf("%q gives code %d, and no %s in\n%s\n%s", args, code, want, got, notes)
		}
		return got
	}
	const query = `select shop, sum(qty) as qty from "pay.eu" group by all order by shop`
	const rows = "{\"shop\":\"a\",\"qty\":11}\n{\"shop\":\"b\",\"qty\":2}\n"
	expect(0, rows, "sql", query)
	expect(0, `{"$key":"k","$partition":1}`, "sql", `select "$key", "$partition" from pay.eu where qty = 10`)
	expect(2, `did you mean "pay.eu"?`, "sql", "select * from pay-eu")
	expect(2, `did you mean "pay.eu"?`, "init", "pay.ue")

	job := filepath.Join(t.TempDir(), "job.yaml")
	text := expect(0, "topic: pay.eu", "init", "pay.eu")
	if strings.Contains(text, "lateness") {
		t.Errorf("each partition is in order, yet the job is\n%s", text)
	}
	c.must(os.WriteFile(job, []byte(text), 0o666))
	expect(0, `{"n":3}`, "sql", "--job", job, "select sum(records) as n from by_shop")
	c.must(os.WriteFile(job, []byte(expect(0, "views:", "sql", query, "--save", "shops")), 0o666))
	expect(0, "shops is valid", "check", job)

	admin := kadm.NewClient(plain)
	topics, err := admin.ListTopics(t.Context())
	c.must(err)
	groups, err := admin.ListGroups(t.Context())
	c.must(err)
	if len(topics) != 1 || len(groups) != 0 {
		t.Errorf("the cluster has the topics %q and the groups %q", topics.Names(), groups.Groups())
	}

	c.must(transactional.BeginTransaction())
	c.produce(transactional, 1, payment("09:00", "a", 100))
	expect(0, rows+"pay.eu: a transaction is still open", "sql", query)
}

// A transcript is what a running command has written so far.
type transcript struct {
	mu   sync.Mutex
	text string
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text += string(p)
	return len(p), nil
}

func (s *transcript) await(t *testing.T, pattern string) string {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		s.mu.Lock()
		text := s.text
		s.mu.Unlock()
		if regexp.MustCompile(pattern).MatchString(text) {
			return text
		} else if time.Now().After(deadline) {
			t.Fatalf("no %q in %q", pattern, text)
		}
	}
}

func start(t *testing.T, cmd *exec.Cmd) *transcript {
	out := new(transcript)
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestSQLFollowsATopic(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	client := c.client()
	c.produce(client, 0, payment("10:05", "a", 1), payment("10:00", "a", 2))
	c.produce(client, 1, payment("10:00", "a", 4), payment("10:20", "a", 8)) // the sample's disorder gives a lateness of 15m
	cmd := command(t, c.env, "sql", "-f", "select minute(window_start) as m, sum(qty) as qty from tumble(pay.eu, ts, interval '1 minute') group by window_start")
	out := start(t, cmd)
	out.await(t, `^\{"m":0,"qty":6\}\n$`) // nothing of the backlog is late

	// The fraction has the topic read again, and no row is printed twice.
	c.produce(client, 2, payment("10:05", "a", 0.5), payment("10:30", "a", 1))
	out.await(t, `^\{"m":0,"qty":6\}\n\{"m":5,"qty":1.5\}\n$`)
	c.must(cmd.Process.Signal(os.Interrupt))
	c.must(cmd.Wait())
}

func TestSQLRedrawsOnATerminal(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("script"); err != nil || runtime.GOOS != "linux" {
		t.Skip("it needs util-linux's script for a terminal")
	}
	fifo := filepath.Join(t.TempDir(), "in")
	if out, err := exec.Command("mkfifo", fifo).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	input, err := os.OpenFile(fifo, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "script", "-qec", `weir sql -f 'select k, count(*) as n from - group by k order by n desc' < "$IN"`, os.DevNull)
	cmd.Env = append(os.Environ(), "TERM=xterm", "NO_COLOR=1", "IN="+fifo)
	out := start(t, cmd)
	_, _ = input.WriteString(`{"k":"a"}` + "\n")
	out.await(t, `a  1\r\n`)
	_, _ = input.WriteString(strings.Repeat(`{"k":"b"}`+"\n", 2))
	out.await(t, `\x1b\[3A.*k  n\r\n.*\n.*b  2\r\n.*a  1\r\n`)
	if err := errors.Join(input.Close(), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	out.await(t, `\x1b\[4A\x1b\[Jk  n\r\n─  ─\r\nb  2\r\na  1\r\n$`)
}
