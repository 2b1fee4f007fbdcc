package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/settings"
)

const (
	healthTimeout  = 3 * time.Second
	maxReasonBytes = 1 << 10
)

type healthCommand struct {
	Ready bool `help:"Ask /readyz, whether it is at work or ready for it, and not /healthz, whether it is alive."`
}

func (healthCommand) Help() string {
	return `It asks the instance at WEIR_HTTP_ADDR, and exits 0 if that is healthy and 1 if not. It is meant for containers, which have no shell or curl.

Examples:

  weir health
  WEIR_HTTP_ADDR=:8080 weir health --ready`
}

// Run fails only with exit code 1, since Docker reserves 2.
func (c healthCommand) Run(ctx context.Context) error {
	addr, err := reachable(cmp.Or(os.Getenv("WEIR_HTTP_ADDR"), settings.DefaultHTTPAddr))
	if err != nil {
		return err
	}
	path, wanted := "/healthz", "healthy"
	if c.Ready {
		path, wanted = "/readyz", "ready"
	}
	scheme := "http://"
	if os.Getenv("WEIR_HTTP_TLS_CERT") != "" || os.Getenv("WEIR_HTTP_TLS_CERT_FILE") != "" {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+addr+path, nil)
	if err != nil {
		return fmt.Errorf("WEIR_HTTP_ADDR: %w", err)
	}
	client := http.Client{
		Timeout: healthTimeout,
		// The default transport would obey HTTP_PROXY. A probe sends no secret, and the certificate need not name loopback.
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	reply, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("no answer: %w", err)
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(reply.Body, maxReasonBytes)) // the status says enough without it
		return fmt.Errorf("not %s: %s", wanted, display.Escape(cmp.Or(strings.TrimSpace(string(reason)), reply.Status)))
	}
	_, err = fmt.Fprintln(stdout{}, wanted)
	return err
}

// reachable turns a listening address into one to connect to.
func reachable(listening string) (string, error) {
	host, port, err := net.SplitHostPort(listening)
	if err != nil {
		return "", fmt.Errorf("WEIR_HTTP_ADDR: %q is not host:port", listening)
	}
	if port == "0" {
		return "", fmt.Errorf("WEIR_HTTP_ADDR: %q does not say which port was picked; give the one in the instance's first log line", listening)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1" // Go listens on both families then
	}
	return net.JoinHostPort(host, port), nil
}
