package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	ingestRequests    = 1_000_000
	ingestConnections = 256

	ingestJob = `
name: ingest
sources:
  calls: {ingest: true, fields: {service: string, bytes: int}}
reports:
  by_service: {from: calls, by: [service], window: 10s, columns: {calls: count(*), bytes: sum(bytes)}}
`
)

// measureIngest posts one record a request to an instance that also runs a report, and finds each once in the topic.
func (r *rig) measureIngest(ctx context.Context) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	prefix := fmt.Sprintf("bench-ingest-%d.", os.Getpid())
	dir := filepath.Join(r.Dir, prefix+"files")
	r.atClose(func() error { return errors.Join(r.deleteTopics(context.Background(), prefix), os.RemoveAll(dir)) })
	if err := errors.Join(os.MkdirAll(dir, 0o755), r.createTopics(ctx, prefix+"calls")); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, r.Weir, "run")
	cmd.Env = []string{
		"WEIR_JOB_YAML=" + ingestJob, "WEIR_BROKERS=" + r.Brokers, "WEIR_PREFIX=" + prefix, "WEIR_STATE_DIR=" + dir, "WEIR_HTTP_ADDR=127.0.0.1:0",
	}
	weir, err := startProcess(cmd, filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	defer weir.stop(syscall.SIGTERM)
	address, err := awaitReady(ctx, weir)
	if err != nil {
		return err
	}

	load := &ingestLoad{address: address, total: max(10, int64(ingestRequests*r.Scale)), pid: cmd.Process.Pid}
	cpu := func(pid int) float64 { seconds, _ := cpuSeconds(pid); return seconds } // 0 for a broker that is not named
	began, weirBefore, ownBefore, brokerBefore := time.Now(), cpu(load.pid), cpu(os.Getpid()), cpu(r.BrokerPID)
	senders, sending := errgroup.WithContext(ctx)
	for range ingestConnections {
		senders.Go(func() error { return load.send(sending) })
	}
	if err := senders.Wait(); err != nil {
		return weir.failure(err)
	}
	took, each := time.Since(began), 1e6/float64(load.total)
	const name = "Ingest, one record a request: "
	figures := []result{
		figure(name+"rate", float64(load.total)/took.Minutes(), "a minute"),
		figure(name+"Weir's CPU", (cpu(load.pid)-weirBefore)*each, "µs a request"),
		figure(name+"the senders' and the broker's CPU", (cpu(os.Getpid())-ownBefore+cpu(r.BrokerPID)-brokerBefore)*each, "µs a request"),
		figure(name+"RSS after a tenth", float64(load.resident[0]), "MiB"),
		figure(name+"RSS at the end", float64(load.resident[len(load.resident)-1]), "MiB"),
	}
	if err := r.checkIngested(ctx, prefix+"calls", load.total); err != nil {
		return err
	}
	return r.record(figures...)
}

func awaitReady(ctx context.Context, weir *process) (address string, err error) {
	logged := regexp.MustCompile(`http=(\S+)`)
	err = poll(ctx, 50*time.Millisecond, func() (bool, error) {
		text, _ := os.ReadFile(weir.log) // it is read again
		if match := logged.FindSubmatch(text); match != nil {
			address = string(match[1])
			if response, err := http.Get("http://" + address + "/readyz"); err == nil {
				return response.StatusCode == http.StatusOK, response.Body.Close()
			}
		}
		return false, weir.alive()
	})
	return address, err
}

type ingestLoad struct {
	address  string
	pid      int
	total    int64
	sent     atomic.Int64
	resident [10]uint64
}

// send waits for each answer. It writes HTTP by hand, as Go's client would take more of the cores than Weir does.
func (l *ingestLoad) send(ctx context.Context) error {
	conn, err := net.Dial("tcp", l.address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	answers := bufio.NewReader(conn)
	var body, request []byte
	for id := l.sent.Add(1); id <= l.total && ctx.Err() == nil; id = l.sent.Add(1) {
		body = fmt.Appendf(body[:0], `{"id":%d,"ts":%d,"service":"service-%d","path":"/v1/orders/%d","user":"user-%d","bytes":%d,"ms":12.5,"error":0}`,
			id, time.Now().UnixMilli(), id%50, id*7919%100_000, id*31%10_000, id%4096)
		request = fmt.Appendf(request[:0], "POST /api/ingest/calls HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
			l.address, len(body), body)
		if _, err := conn.Write(request); err != nil {
			return err
		}
		answer, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		if text, err := io.ReadAll(answer.Body); err != nil || answer.StatusCode != http.StatusOK {
			return errors.Join(err, fmt.Errorf("request %d: %s %s", id, answer.Status, text))
		}
		if tenth := l.total / 10; id%tenth == 0 && id/tenth <= 10 {
			if proc, err := procfs.NewProc(l.pid); err == nil {
				status, _ := proc.NewStatus() // zero once it has exited, which the next request shows
				l.resident[id/tenth-1] = status.VmRSS >> 20
			}
		}
	}
	return ctx.Err()
}

func (r *rig) checkIngested(ctx context.Context, topic string, total int64) error {
	times := make([]int32, total+1)
	if err := r.readCommitted(ctx, []string{topic}, func(record *kgo.Record) {
		times[min(max(gjson.GetBytes(record.Value, "id").Int(), 0), total)]++
	}); err != nil {
		return err
	}
	for i, n := range times[1:] {
		if n != 1 {
			return fmt.Errorf("the topic has record %d %d times", i+1, n)
		}
	}
	return nil
}
