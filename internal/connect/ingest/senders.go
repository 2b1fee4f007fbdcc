package ingest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// handshakeTimeout keeps strangers from holding on to a source's connections.
const handshakeTimeout = 10 * time.Second

// ErrOpenToAnyone refuses a TCP port beyond loopback whose senders nothing restricts.
var ErrOpenToAnyone = errors.New("anyone who reaches it could send records; name the senders' networks in WEIR_LISTEN_ALLOW, " +
	"or ask for client certificates with WEIR_LISTEN_TLS_CLIENT_CA_FILE")

// Senders say who may send lines over TCP. A sender has to pass every check that is set, on loopback too.
type Senders struct {
	Networks []netip.Prefix
	TLS      *tls.Config // nil for plain TCP
}

// checkAddress returns an error if these checks are not enough for a port at the address.
func (s Senders) checkAddress(addr *net.TCPAddr) error {
	if addr.IP.IsLoopback() || len(s.Networks) > 0 || s.TLS != nil && s.TLS.ClientAuth == tls.RequireAndVerifyClientCert {
		return nil
	}
	return ErrOpenToAnyone
}

// admit returns the connection to read lines from, or why the sender is refused.
func (s Senders) admit(conn net.Conn) (net.Conn, error) {
	from := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
	if len(s.Networks) > 0 && !slices.ContainsFunc(s.Networks, func(n netip.Prefix) bool { return n.Contains(from) }) {
		return nil, errors.New("its address is not in WEIR_LISTEN_ALLOW")
	}
	if s.TLS == nil {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	secured := tls.Server(conn, s.TLS)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("its TLS handshake failed: %w", err)
	}
	return secured, nil
}
