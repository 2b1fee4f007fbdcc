package settings

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weir/weir/internal/testkit/certtest"
)

func startBroker(t *testing.T, opts ...kfake.Opt) (variable string) {
	t.Helper()
	cluster, err := kfake.NewCluster(append(opts, kfake.NumBrokers(1))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return "WEIR_BROKERS=" + cluster.ListenAddrs()[0]
}

// lockedBuffer takes the log of a client's goroutines.
type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func ping(t *testing.T, s *Settings) (log string, err error) {
	t.Helper()
	var out lockedBuffer
	client, err := kgo.NewClient(s.Conn(s.Logger(&out, slog.LevelInfo))...)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	err = client.Ping(ctx)
	client.Close()
	out.Lock()
	defer out.Unlock()
	return out.text.String(), err
}

func TestPasswords(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			file := tempFile(t, "outdated\n")
			s := mustLoad(t, startBroker(t, kfake.EnableSASL(), kfake.Superuser(mechanism, "weir", "hunter2")),
				"WEIR_SASL_MECHANISM="+mechanism, "WEIR_SASL_USERNAME=weir", "WEIR_SASL_PASSWORD_FILE="+file)
			if log, err := ping(t, s); err == nil || log != "" {
				t.Errorf("a wrong password gave error %v and log %q", err, log)
			}
			writeFile(t, file, "hunter2\n")
			s.LogLevel = "debug"
			if log, err := ping(t, s); err != nil || !strings.Contains(log, "franz-go") || strings.Contains(log, "hunter2") {
				t.Errorf("the rotated password gave error %v and log %q", err, log)
			}
		})
	}
}

func TestMutualTLS(t *testing.T) {
	serverCert, serverKey := certtest.SelfSigned(t)
	clientCert, clientKey := certtest.SelfSigned(t)
	pair, err := keyPair(serverCert, serverKey)
	if err != nil {
		t.Fatal(err)
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM([]byte(clientCert))
	broker := startBroker(t, kfake.TLS(&tls.Config{
		Certificates: []tls.Certificate{pair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
	}))

	ca, cert, key := "WEIR_TLS_CA_FILE="+tempFile(t, serverCert), "WEIR_TLS_CERT="+clientCert, "WEIR_TLS_KEY_FILE="+tempFile(t, clientKey)
	for _, c := range []struct {
		name      string
		variables []string
		admitted  bool
	}{
		{"both sides verified", []string{ca, cert, key}, true},
		{"verification off", []string{cert, key, "WEIR_TLS_INSECURE_SKIP_VERIFY=true"}, true},
		{"unknown authority", []string{cert, key}, false},
		{"another name", []string{ca, cert, key, "WEIR_TLS_SERVER_NAME=kafka.invalid"}, false},
		{"no client certificate", []string{ca}, false},
	} {
		if _, err := ping(t, mustLoad(t, append(c.variables, broker)...)); (err == nil) != c.admitted {
			t.Errorf("%s: error %v", c.name, err)
		}
	}
}

func bearer(t *testing.T, variables ...string) sasl.Mechanism {
	t.Helper()
	return mustLoad(t, append(variables, "WEIR_SASL_MECHANISM=OAUTHBEARER")...).saslMechanism(new(faults))
}

func expectGreeting(t *testing.T, mechanism sasl.Mechanism, want string) {
	t.Helper()
	if _, greeting, err := mechanism.Authenticate(t.Context(), "broker"); err != nil || !strings.Contains(string(greeting), want) {
		t.Errorf("greeting %q, error %v, want %q", greeting, err, want)
	}
}

func TestBearerTokens(t *testing.T) {
	expectGreeting(t, bearer(t, "WEIR_SASL_OAUTH_TOKEN=fixed", "WEIR_SASL_OAUTH_EXTENSIONS=pool=7"), "Bearer fixed\x01pool=7\x01")

	file := tempFile(t, "first\n")
	mechanism := bearer(t, "WEIR_SASL_OAUTH_TOKEN_FILE="+file)
	expectGreeting(t, mechanism, "Bearer first\x01")
	writeFile(t, file, "second\n")
	expectGreeting(t, mechanism, "Bearer second\x01")
}

func TestClientCredentials(t *testing.T) {
	var issued atomic.Int64
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "weir" || secret != "hunter2" || r.FormValue("scope") != "read write" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, r.Form.Encode())
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":"t%d","expires_in":%s}`, issued.Add(1), r.URL.Query().Get("life"))
	}))
	defer endpoint.Close()
	client := func(life, secret string) sasl.Mechanism {
		return bearer(t, "WEIR_SASL_OAUTH_TOKEN_URL="+endpoint.URL+"?life="+life, "WEIR_SASL_OAUTH_SCOPES=read,write",
			"WEIR_SASL_OAUTH_CLIENT_ID=weir", "WEIR_SASL_OAUTH_CLIENT_SECRET="+secret)
	}

	lasting := client("3600", "hunter2")
	expectGreeting(t, lasting, "Bearer t1\x01")
	expectGreeting(t, lasting, "Bearer t1\x01")
	unknownLife := client("0", "hunter2")
	expectGreeting(t, unknownLife, "Bearer t2\x01")
	expectGreeting(t, unknownLife, "Bearer t3\x01")

	_, _, err := client("3600", "mistyped").Authenticate(t.Context(), "broker")
	if want := "WEIR_SASL_OAUTH_TOKEN_URL gave no token: 401 Unauthorized invalid_client"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
