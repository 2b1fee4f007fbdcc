package settings

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"strings"
	"sync"
)

// ServerTLS is the certificate of the HTTP server. Without one it serves plain HTTP.
type ServerTLS struct {
	HTTPCert     string `env:"WEIR_HTTP_TLS_CERT"`
	HTTPCertFile string `env:"WEIR_HTTP_TLS_CERT_FILE"`
	HTTPKey      string `env:"WEIR_HTTP_TLS_KEY"`
	HTTPKeyFile  string `env:"WEIR_HTTP_TLS_KEY_FILE"`
}

// Listen says who may send lines to the TCP ports of a job's sources.
type Listen struct {
	ListenAllow        networks `env:"WEIR_LISTEN_ALLOW"`
	ListenCert         string   `env:"WEIR_LISTEN_TLS_CERT"`
	ListenCertFile     string   `env:"WEIR_LISTEN_TLS_CERT_FILE"`
	ListenKey          string   `env:"WEIR_LISTEN_TLS_KEY"`
	ListenKeyFile      string   `env:"WEIR_LISTEN_TLS_KEY_FILE"`
	ListenClientCA     string   `env:"WEIR_LISTEN_TLS_CLIENT_CA"`
	ListenClientCAFile string   `env:"WEIR_LISTEN_TLS_CLIENT_CA_FILE"`
}

// HTTPTLS returns nil for plain HTTP.
func (s *Settings) HTTPTLS() *tls.Config { return s.httpTLS }

// ListenTLS returns nil for plain TCP.
func (s *Settings) ListenTLS() *tls.Config { return s.listenTLS }

func (t ServerTLS) httpTLSConfig(f *faults) *tls.Config {
	return serverConfig(secret{"WEIR_HTTP_TLS_CERT", t.HTTPCert, t.HTTPCertFile}, secret{"WEIR_HTTP_TLS_KEY", t.HTTPKey, t.HTTPKeyFile}, f)
}

func (l Listen) listenTLSConfig(f *faults) *tls.Config {
	cert, key := secret{"WEIR_LISTEN_TLS_CERT", l.ListenCert, l.ListenCertFile}, secret{"WEIR_LISTEN_TLS_KEY", l.ListenKey, l.ListenKeyFile}
	ca := secret{"WEIR_LISTEN_TLS_CLIENT_CA", l.ListenClientCA, l.ListenClientCAFile}
	config := serverConfig(cert, key, f)
	if config == nil {
		if ca.isSet() {
			f.add(ca.variable(), "needs Weir's own certificate and key, in %s and %s", cert.name, key.name)
		}
		return nil
	}
	if ca.isSet() {
		config.ClientCAs, config.ClientAuth = loadAuthorities(ca, f), tls.RequireAndVerifyClientCert
	}
	// Senders never read. Closing with a ticket unread would reset the connection, and lose its last lines.
	config.SessionTicketsDisabled = true
	return config
}

func serverConfig(cert, key secret, f *faults) *tls.Config {
	if !checkKeyPair(cert, key, f) {
		return nil
	}
	pair := &renewedPair{cert: cert, key: key}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.get}
}

// A renewedPair follows the files of a server's certificate and key.
type renewedPair struct {
	cert, key secret

	mu     sync.Mutex
	text   string // that parsed came from
	parsed *tls.Certificate
}

// get keeps the last good pair while the files are unusable, since a renewal replaces them one after the other.
func (r *renewedPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	certPEM, _ := r.cert.read() // readKeyPair reports it
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.parsed != nil && certPEM == r.text {
		return r.parsed, nil
	}
	pair, err := readKeyPair(r.cert, r.key)
	if err == nil {
		r.text, r.parsed = certPEM, pair
	} else if r.parsed == nil {
		return nil, err
	}
	return r.parsed, nil
}

// networks are written as 10.0.0.0/8 or as single addresses, with commas or spaces between them.
type networks []netip.Prefix

func (n *networks) UnmarshalText(text []byte) error {
	for entry := range strings.FieldsSeq(strings.ReplaceAll(string(text), ",", " ")) {
		network, err := netip.ParsePrefix(entry)
		if addr, addrErr := netip.ParseAddr(entry); addrErr == nil {
			network, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil || network.Addr().Is4In6() {
			return fmt.Errorf("%q is not an address or a network such as 10.0.0.0/8", entry)
		}
		*n = append(*n, network)
	}
	return nil
}
