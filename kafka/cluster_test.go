package kafka_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
)

// logLines receives each line that is logged.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestConnectAndAwaitTopicSayWhatTheyWaitFor(t *testing.T) {
	t.Parallel()
	// The port stays this test's own throughout; it hangs up on clients until the broker takes it over.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	lines, done := make(logLines, 10), make(chan error, 1)
	go func() {
		cluster, err := kafka.Connect(t.Context(), []kgo.Opt{kgo.SeedBrokers(listener.Addr().String())}, slog.New(slog.NewTextHandler(lines, nil)))
		if err == nil {
			defer cluster.Close()
			_, err = cluster.AwaitTopic(t.Context(), "late")
		}
		done <- err
	}()
	expectLine := func(word string) {
		select {
		case line := <-lines:
			if !strings.Contains(line, word) {
				t.Errorf("logged %q", line)
			}
		case err := <-done:
			t.Fatalf("did not wait: %v", err)
		}
	}
	expectLine(listener.Addr().String())
	_ = listener.SetDeadline(time.Now())
	<-hungUp
	_ = listener.SetDeadline(time.Time{})
	fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.ListenFn(func(string, string) (net.Listener, error) { return listener, nil }))
	defer fake.Close()
	expectLine("topic=late")
	if err := fake.CreateTopic("late", 1, nil); err != nil {
		t.Fatal(err)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestAWrongPasswordIsFatal(t *testing.T) {
	fake := kafkatest.StartFake(t, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "weir", "right"))
	fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		// Kafka's answer; kfake itself just hangs up.
		resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("invalid credentials")
		return resp, nil, true
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn := []kgo.Opt{kgo.SeedBrokers(fake.ListenAddrs()...), kgo.SASL(scram.Auth{User: "weir", Pass: "wrong"}.AsSha256Mechanism())}
	_, err := kafka.Connect(ctx, conn, slog.New(slog.DiscardHandler))
	expectFatal(t, err, "SASL_AUTHENTICATION_FAILED", "WEIR_SASL_")
}

func TestARefusedHandshakeIsFatal(t *testing.T) {
	certified := httptest.NewTLSServer(nil) // for its certificate
	certified.Close()
	fake := kafkatest.StartFake(t, kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert}))
	trusted := x509.NewCertPool()
	trusted.AddCert(certified.Certificate())
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for remedy, roots := range map[string]*x509.CertPool{"authority": x509.NewCertPool(), "client certificate": trusted} {
		conn := []kgo.Opt{kgo.SeedBrokers(fake.ListenAddrs()...), kgo.DialTLSConfig(&tls.Config{RootCAs: roots})}
		_, err := kafka.Connect(ctx, conn, slog.New(slog.DiscardHandler))
		expectFatal(t, err, remedy)
	}
}

func TestOwnTopicsPassTheirOwnChecks(t *testing.T) {
	r := newJobRig(t)
	for name, role := range map[string]kafka.Role{"state": kafka.Changelog, "updates": kafka.Updates, "rejects": kafka.Rejects} {
		created := r.ensure(name, role, 2)
		if again := r.ensure(name, role, 5); again != created || again.Partitions != 2 || again.ID == [16]byte{} || again.DeleteRetention <= 0 {
			t.Errorf("created %+v, then found %+v", created, again)
		}
	}
	if _, found, err := r.cluster.Topic(r.ctx, r.group+".missing"); found || err != nil {
		t.Errorf("a missing topic: %v, %v", found, err)
	}
	if _, err := r.cluster.Bounds(r.ctx, r.in.Name, r.group+".missing"); err == nil {
		t.Error("a missing topic has bounds")
	}
}

func TestAdministratorsTopicsMustNotLoseData(t *testing.T) {
	r := newJobRig(t)
	for i, c := range []struct {
		role             kafka.Role
		settings, remedy string
	}{
		{kafka.Shuffle, "retention.ms=-1", ""},
		{kafka.Shuffle, "retention.ms=86400000", "retention.ms=-1"},
		{kafka.Shuffle, "retention.ms=-1 retention.bytes=1000000", "retention.bytes=-1"},
		{kafka.Shuffle, "cleanup.policy=compact", "cleanup.policy=delete"},
		{kafka.Changelog, "cleanup.policy=compact delete.retention.ms=9223372036854775807", ""},
		{kafka.Changelog, "cleanup.policy=compact,delete retention.ms=-1", ""},
		{kafka.Changelog, "cleanup.policy=compact,delete retention.ms=86400000", "cleanup.policy=compact"},
		{kafka.Changelog, "retention.ms=-1", "cleanup.policy=compact"},
		{kafka.Changelog, "cleanup.policy=compact max.message.bytes=5000", "max.message.bytes=4194304"},
		{kafka.Rejects, "cleanup.policy=compact", "cleanup.policy=delete"},
		{kafka.Updates, "retention.ms=1000", ""},
	} {
		name, configs := r.group+"."+string(rune('a'+i)), map[string]*string{"max.message.bytes": new("1500000")}
		for setting := range strings.FieldsSeq(c.settings) {
			key, value, _ := strings.Cut(setting, "=")
			configs[key] = &value
		}
		_, err := r.admin.CreateTopic(r.ctx, 1, -1, configs, name)
		r.check(err)
		topic, err := r.cluster.EnsureTopic(r.ctx, name, c.role, 4)
		if c.remedy != "" {
			expectFatal(t, err, name, c.remedy)
		} else if err != nil || topic.MaxMessageBytes != 1500000 || topic.Partitions != 1 || topic.DeleteRetention <= 0 {
			t.Errorf("%s: got %+v, %v", c.settings, topic, err)
		}
		_, err = r.admin.DeleteTopic(r.ctx, name)
		r.check(err)
	}
}

func TestTopicsNeedOnlyTheACLsThatAreUsed(t *testing.T) {
	r, fake := newFaultyJobRig(t)
	deny := func(key kmsg.Key) {
		fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	}
	deny(kmsg.CreateTopics)
	r.ensure("shuffle", kafka.Shuffle, 2)
	_, err := r.cluster.EnsureTopic(r.ctx, "state", kafka.Changelog, 2)
	expectFatal(t, err, "state", "Create", "cleanup.policy=compact")

	deny(kmsg.DescribeConfigs)
	_, err = r.cluster.AwaitTopic(r.ctx, r.in.Name)
	r.check(err)
	_, err = r.cluster.EnsureTopic(r.ctx, r.shuffle.Name, kafka.Shuffle, 2)
	expectFatal(t, err, r.shuffle.Name, "DescribeConfigs")

	deny(kmsg.Metadata)
	_, err = r.cluster.AwaitTopic(r.ctx, r.in.Name)
	expectFatal(t, err, r.in.Name, "ACL")
}

func TestBoundsFollowTrimmingAndOpenTransactions(t *testing.T) {
	r := newJobRig(t)
	_, owned, c := r.soleMember()
	r.begin(c, "trimmed")
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
	r.begin(c, "open")
	p := kafka.Partition{Topic: r.out.Name}
	r.check(r.cluster.Trim(r.ctx, map[kafka.Partition]int64{p: -1}))
	r.check(r.cluster.Trim(r.ctx, map[kafka.Partition]int64{p: 1}))
	bounds, err := r.cluster.Bounds(r.ctx, r.out.Name, r.in.Name)
	r.check(err)
	if len(bounds) != 5 || bounds[p] != (kafka.Bounds{Start: 1, End: 3}) {
		t.Errorf("the bounds are %v", bounds)
	}
}

func TestDeleteJobWaitsForItsMembersToLeave(t *testing.T) {
	r := newJobRig(t)
	a, owned, c := r.soleMember()
	r.begin(c, "kept")
	expectFatal(t, r.cluster.DeleteJob(r.ctx, r.group, r.shuffle.Name), "still has members")
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
	r.begin(c, "left open")
	a.Leave(r.ctx)
	for range 2 {
		r.check(r.cluster.DeleteJob(r.ctx, r.group, r.shuffle.Name))
	}
	r.expectOffsets(nil)
	r.expectResults("kept")
	if again := r.ensure("shuffle", kafka.Shuffle, 2); again.ID == r.shuffle.ID {
		t.Error("the shuffle topic survived")
	}
}

func TestAGroupIsFoundAgainAfterItsCoordinatorIsKilled(t *testing.T) {
	fake := kafkatest.StartFake(t, kfake.NumBrokers(3))
	var connections sync.Map
	dial := kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, host)
		if err == nil {
			connections.Store(conn, true)
		}
		return conn, err
	})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	cluster, err := kafka.Connect(ctx, []kgo.Opt{kgo.SeedBrokers(fake.ListenAddrs()...), dial}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	if _, err = cluster.LastCommitted(ctx, "job"); err != nil {
		t.Fatal(err)
	}
	if err := fake.RemoveNode(fake.CoordinatorFor("job")); err != nil {
		t.Fatal(err)
	}
	for conn := range connections.Range { // a broker that is killed cannot say that it is no longer the coordinator
		_ = conn.(net.Conn).Close()
	}
	if _, err = cluster.LastCommitted(ctx, "job"); err != nil {
		t.Error(err)
	}
}
