package proxy

import (
	"encoding/binary"
	"io"
	"net"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A link is one client connection, and the connection to a broker that serves it.
// Any error cuts both, which is all that a client could learn of it from a real network.
type link struct {
	proxy          *Proxy
	client, broker net.Conn
	pending        sync.Map // correlation ID to call
}

// A call is a request that awaits its reply.
type call struct {
	request kmsg.Request
	fate    Fate
}

func (l *link) cut() {
	_ = l.client.Close()
	_ = l.broker.Close()
}

func (l *link) relayRequests() {
	defer l.cut()
	for {
		frame, err := readFrame(l.client)
		if err != nil {
			return
		}
		header := kbin.Reader{Src: frame}
		key, version, correlation := kmsg.Key(header.Int16()), header.Int16(), header.Int32()
		c := call{request: key.Request()}
		c.request.SetVersion(version)
		if rule := l.proxy.ruleFor(key); rule != nil {
			header.NullableString() // the client's ID
			if c.request.IsFlexible() {
				kmsg.SkipTags(&header)
			}
			if c.request.ReadFrom(header.Src) != nil {
				return
			}
			c.fate = rule(c.request)
		}
		switch c.fate {
		case LoseRequest:
			return
		case Damage:
			batch := c.request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records // part of frame
			batch[len(batch)-1] ^= 0xFF
		}
		l.pending.Store(correlation, c)
		if writeFrame(l.broker, frame) != nil {
			return
		}
	}
}

func (l *link) relayReplies() {
	defer l.cut()
	for {
		frame, err := readFrame(l.broker)
		if err != nil {
			return
		}
		stored, ok := l.pending.LoadAndDelete(int32(binary.BigEndian.Uint32(frame)))
		if !ok {
			return
		}
		c := stored.(call)
		if c.fate == LoseReply {
			return
		}
		if key := kmsg.Key(c.request.Key()); key == kmsg.Metadata || key == kmsg.FindCoordinator || c.fate == Obscure {
			if frame, err = l.rewrite(frame, c.request.ResponseKind()); err != nil {
				return
			}
		}
		if writeFrame(l.client, frame) != nil {
			return
		}
	}
}

// rewrite puts the proxy's addresses in place of the brokers', or hides a transaction's outcome.
func (l *link) rewrite(frame []byte, reply kmsg.Response) ([]byte, error) {
	body := kbin.Reader{Src: frame[4:]}
	if reply.IsFlexible() {
		kmsg.SkipTags(&body)
	}
	err := reply.ReadFrom(body.Src)
	redirect := func(host *string, port *int32) {
		if err != nil || *port <= 0 {
			return
		}
		var front *net.TCPAddr
		if front, err = l.proxy.front(net.JoinHostPort(*host, strconv.Itoa(int(*port)))); err == nil {
			*host, *port = front.IP.String(), int32(front.Port)
		}
	}
	switch reply := reply.(type) {
	case *kmsg.MetadataResponse:
		for i := range reply.Brokers {
			redirect(&reply.Brokers[i].Host, &reply.Brokers[i].Port)
		}
	case *kmsg.FindCoordinatorResponse:
		redirect(&reply.Host, &reply.Port)
		for i := range reply.Coordinators {
			redirect(&reply.Coordinators[i].Host, &reply.Coordinators[i].Port)
		}
	case *kmsg.EndTxnResponse:
		reply.ErrorCode, reply.ProducerID, reply.ProducerEpoch = kerr.UnknownServerError.Code, -1, -1
	}
	headerBytes := len(frame) - len(body.Src)
	return reply.AppendTo(frame[:headerBytes:headerBytes]), err
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

func writeFrame(w io.Writer, frame []byte) error {
	buffers := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame}
	_, err := buffers.WriteTo(w)
	return err
}
