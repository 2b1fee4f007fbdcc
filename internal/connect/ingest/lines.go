package ingest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxConnections = 1024 // of one source; more wait in the kernel's backlog
	readBytes      = 32 << 10
	maxLineBytes   = 256 << 10

	// closingGrace is how long connections are still read after a stop, for lines that are under way.
	closingGrace = time.Second
)

// otherProtocol matches how HTTP and TLS begin. Any web page can make a browser send those to a port on loopback.
var otherProtocol = regexp.MustCompile(`^([A-Z]+ [/*]\S* HTTP/\d\.\d$|\x16\x03)`)

// requestStart matches what is left of a request line whose URL is too long to see its end.
var requestStart = regexp.MustCompile(`^[A-Z]+ /`)

// A lineListener takes one source's lines over TCP. The protocol has no answers, so where HTTP
// would refuse, it stops reading, and the sender waits.
type lineListener struct {
	*Gateway
	inlet   *inlet
	socket  *net.TCPListener
	closing context.Context
	stop    context.CancelFunc
	serving sync.WaitGroup
	warning rate.Sometimes
}

func (g *Gateway) listen(in *inlet) error {
	socket, err := g.openPort(in.Listen)
	if err != nil {
		return fmt.Errorf("source %s cannot listen for lines on %s: %w", in.Name, in.Listen, err)
	}
	l := &lineListener{Gateway: g, inlet: in, socket: socket, warning: rate.Sometimes{First: 10, Interval: 10 * time.Second}}
	l.closing, l.stop = context.WithCancel(context.Background())
	g.listeners = append(g.listeners, l)
	g.Logger.Info("listening for lines", "source", in.Name, "tcp", socket.Addr().String())
	return nil
}

func (g *Gateway) openPort(address string) (*net.TCPListener, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if err := g.Senders.checkAddress(addr); err != nil {
		return nil, err
	}
	return net.ListenTCP("tcp", addr)
}

func (l *lineListener) start() {
	places := make(chan struct{}, maxConnections)
	l.serving.Go(func() {
		for {
			places <- struct{}{}
			conn, err := l.socket.Accept()
			if errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded) {
				return
			}
			l.serving.Go(func() {
				if err == nil {
					l.serve(conn)
				}
				<-places
			})
			if err != nil {
				l.warn("cannot accept a connection", "error", err)
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
}

func (l *lineListener) close() {
	l.stop()
	// Closing at once would reset the connections in the backlog, whose senders think their lines delivered.
	_ = l.socket.SetDeadline(time.Now().Add(closingGrace / 10))
	l.serving.Wait()
	_ = l.socket.Close()
}

func (l *lineListener) warn(message string, args ...any) {
	l.warning.Do(func() { l.Logger.Warn(message, append([]any{"source", l.inlet.Name}, args...)...) })
}

func (l *lineListener) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(l.closing, func() { _ = conn.SetReadDeadline(time.Now().Add(closingGrace)) })()
	drop := func(why reason, message string) {
		l.countRefusal(l.inlet, why)
		l.warn(message, "from", conn.RemoteAddr().String())
	}
	admitted, err := l.Senders.admit(conn)
	if err != nil {
		if !errors.Is(err, io.EOF) { // a load balancer's check connects and leaves
			drop(forbidden, "refused a connection: "+err.Error())
		}
		return
	}
	defer func() { _ = admitted.Close() }() // TLS says goodbye first
	reader, limit := bufio.NewReaderSize(admitted, readBytes), min(maxLineBytes, l.inlet.maxValue)
	var batch records
	for first := true; ; first = false {
		line, err := readLine(reader, limit)
		switch {
		case first && (otherProtocol.Match(line) || len(line) > limit && requestStart.Match(line)):
			drop(malformed, "closed a connection that speaks HTTP or TLS; this port takes plain lines")
			return
		case len(line) == 0:
		case len(line) > limit:
			drop(tooLarge, fmt.Sprintf("dropped a line of more than %d bytes", limit))
		case err != nil && !errors.Is(err, io.EOF):
			drop(malformed, "dropped half a line, as its connection broke off")
		case first:
			batch.add(bytes.TrimPrefix(line, []byte(byteOrderMark)))
		default:
			batch.add(line)
		}
		if waiting, _ := reader.Peek(reader.Buffered()); err == nil && bytes.IndexByte(waiting, '\n') >= 0 {
			continue
		}
		if !l.deliver(&batch) || err != nil {
			return
		}
		batch = records{}
	}
}

// readLine returns a line without its break. Of an over-long one it keeps only enough to show that.
func readLine(reader *bufio.Reader, limit int) ([]byte, error) {
	var long []byte
	for {
		part, err := reader.ReadSlice('\n')
		unfinished := errors.Is(err, bufio.ErrBufferFull)
		if long == nil && !unfinished {
			return trimLineBreak(part), err
		}
		if len(long) <= limit+len("\r\n") {
			long = append(long, part...)
		}
		if !unfinished {
			return trimLineBreak(long), err
		}
	}
}

// deliver tries until Kafka has the lines, and gives up only at a stop.
func (l *lineListener) deliver(batch *records) bool {
	for batch.count > 0 {
		done, err := l.inlet.produce(batch.all, batch.count)
		if err == nil {
			break
		}
		batch.dropFirst(done)
		l.warn("lines wait for Kafka", "error", err)
		select {
		case <-time.After(time.Second):
		case <-l.closing.Done():
			l.countRefusal(l.inlet, unavailable)
			l.Logger.Error("stopping with lines that Kafka has not acknowledged", "source", l.inlet.Name, "lines", batch.count, "error", err)
			return false
		}
	}
	return true
}
