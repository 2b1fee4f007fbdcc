package ingest

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/weir/weir/internal/service/settings"
	"github.com/weir/weir/internal/testkit/certtest"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

type variables = map[string]string

func sendersOf(t *testing.T, environment variables) Senders {
	s, err := settings.Load(environment, settings.Needs{})
	if err != nil {
		t.Fatal(err)
	}
	return Senders{Networks: s.ListenAllow, TLS: s.ListenTLS()}
}

func TestAPortBeyondLoopbackMustRestrictItsSenders(t *testing.T) {
	cert, key := certtest.SelfSigned(t)
	for _, c := range []struct {
		ip          string
		environment variables
		want        error
	}{
		{"127.0.0.1", variables{}, nil},
		{"::1", variables{}, nil},
		{"", variables{}, ErrOpenToAnyone},
		{"::", variables{}, ErrOpenToAnyone},
		{"192.0.2.1", variables{"WEIR_LISTEN_ALLOW": " , "}, ErrOpenToAnyone},
		{"", variables{"WEIR_LISTEN_TLS_CERT": cert, "WEIR_LISTEN_TLS_KEY": key}, ErrOpenToAnyone},
		{"", variables{"WEIR_LISTEN_TLS_CERT": cert, "WEIR_LISTEN_TLS_KEY": key, "WEIR_LISTEN_TLS_CLIENT_CA": cert}, nil},
		{"", variables{"WEIR_LISTEN_ALLOW": "192.0.2.0/24"}, nil},
	} {
		if err := sendersOf(t, c.environment).checkAddress(&net.TCPAddr{IP: net.ParseIP(c.ip)}); !errors.Is(err, c.want) {
			t.Errorf("%q with %.30q: %v", c.ip, c.environment, err)
		}
	}
}

func TestWhoMaySendLines(t *testing.T) {
	cert, key := certtest.SelfSigned(t)
	friendCert, friendKey := certtest.SelfSigned(t)
	client := func(pem ...string) *tls.Config {
		config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
		config.RootCAs.AppendCertsFromPEM([]byte(cert))
		if pem != nil {
			pair, err := tls.X509KeyPair([]byte(pem[0]), []byte(pem[1]))
			if err != nil {
				t.Fatal(err)
			}
			config.Certificates = []tls.Certificate{pair}
		}
		return config
	}
	mutual := func(allow string) variables {
		return variables{"WEIR_LISTEN_TLS_CERT": cert, "WEIR_LISTEN_TLS_KEY": key, "WEIR_LISTEN_TLS_CLIENT_CA": friendCert, "WEIR_LISTEN_ALLOW": allow}
	}
	brokers := kafkatest.Brokers(t)
	for _, c := range []struct {
		name        string
		environment variables
		client      *tls.Config
		taken       int
	}{
		{"an allowed network", variables{"WEIR_LISTEN_ALLOW": "fd00::/8, 127.0.0.0/8"}, nil, 1},
		{"an allowed address", variables{"WEIR_LISTEN_ALLOW": "127.0.0.1"}, nil, 1},
		{"another network", variables{"WEIR_LISTEN_ALLOW": "192.0.2.0/24 127.0.0.2"}, nil, 0},
		{"a known certificate", mutual(""), client(friendCert, friendKey), 1},
		{"a known certificate from another network", mutual("192.0.2.0/24"), client(friendCert, friendKey), 0},
		{"an unknown certificate", mutual(""), client(cert, key), 0},
		{"no certificate", mutual(""), client(), 0},
		{"no TLS", mutual(""), nil, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRigFor(t, sendersOf(t, c.environment), brokers, 0)
			conn, err := net.Dial("tcp", r.Listening("text").String())
			r.must(err)
			if c.client != nil {
				conn = tls.Client(conn, c.client)
			}
			defer func() { _ = conn.Close() }()
			// A refusal may fail any of these. The read ends once Weir is done with the connection.
			_, _ = io.WriteString(conn, "a line\n")
			_ = conn.(interface{ CloseWrite() error }).CloseWrite()
			_, _ = io.ReadAll(conn)
			r.Close()
			refused := int(testutil.ToFloat64(r.refused.WithLabelValues("text", string(forbidden))))
			if got := r.news("text"); len(got) != c.taken || refused != 1-c.taken {
				t.Errorf("took %q, and refused %d connections", got, refused)
			}
		})
	}
}
