package send

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/connect/relay"
)

const (
	requestTimeout = 30 * time.Second
	maxRetryAfter  = time.Hour
	maxRedirects   = 5
	maxAnswerBytes = 64 << 20
	quotedBytes    = 8 << 10 // of an answer that tells of a failure, before its secrets are removed
	quotedRunes    = 200     // after

	// Connections is how many requests a Client should have under way at once.
	Connections = 8
)

// A Client makes a target's requests.
type Client struct {
	link *Link
	http *http.Client
}

// NewClient connects to nothing yet.
func (l *Link) NewClient() *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = Connections
	return &Client{l, &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: checkRedirect}}
}

// Close ends the connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// checkRedirect follows only what repeats the request to the same server. Any other would get the secrets, or lose the body.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(earlier) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// A StatusError is an answer other than success.
type StatusError struct {
	Code int
	text string
}

func (e StatusError) Error() string { return e.text }

// Post sends a body, as JSON unless a header says otherwise. Its error is a Refusal or a *relay.Delay.
func (c *Client) Post(ctx context.Context, address string, header http.Header, body []byte) error {
	if c.link.Previews() {
		c.link.Preview(string(body))
		return nil
	}
	return c.do(ctx, http.MethodPost, address, header, body, func(answer io.Reader) error {
		_, _ = io.CopyN(io.Discard, answer, quotedBytes) // so that the connection can be used again
		return nil
	})
}

// Get gives the answer to read.
func (c *Client) Get(ctx context.Context, address string, read func(io.Reader) error) error {
	return c.do(ctx, http.MethodGet, address, nil, nil, read)
}

func (c *Client) do(ctx context.Context, method, address string, header http.Header, body []byte, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return &relay.Delay{Err: errors.New("the URL is not valid")}
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"weir"}}
	maps.Copy(request.Header, header)
	for name, value := range c.link.Target.Headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	answer, err := c.http.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return &relay.Delay{Err: err}
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode/100 == 2 {
		return read(io.LimitReader(answer.Body, maxAnswerBytes))
	}
	return c.failure(answer)
}

// failure blames the rows only where the status does. A wrong key or address is mended by somebody, and loses nothing meanwhile.
func (c *Client) failure(answer *http.Response) error {
	err := StatusError{answer.StatusCode, strings.TrimSpace(fmt.Sprintf("status %d %s", answer.StatusCode, http.StatusText(answer.StatusCode)))}
	said, _ := io.ReadAll(io.LimitReader(answer.Body, quotedBytes)) // the status is enough
	if answer.StatusCode/100 == 3 {
		err.text += ": only a 307 or 308 to the same server is followed; use the final URL"
	} else if text := strings.TrimSpace(oneLine(c.link.secrets.Replace(string(said)))); text != "" {
		err.text += ": " + Clip(text, quotedRunes)
	}
	wait := answer.Header.Get("Retry-After")
	switch answer.StatusCode {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		if wait == "" {
			return Refusal{err}
		}
	}
	return &relay.Delay{Err: err, After: retryAfter(wait, time.Now())}
}

// retryAfter reads a number of seconds, or a date.
func retryAfter(text string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(text); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
