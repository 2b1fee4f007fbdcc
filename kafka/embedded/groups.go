package embedded

import (
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// longestRebalance is the default of Kafka's own consumer, and above Weir's.
	longestRebalance = 5 * time.Minute
	leaderPoll       = 2 * time.Millisecond
)

// NewCluster is kfake.NewCluster with groups that outlive a member which is killed in a rebalance, as Kafka's do.
func NewCluster(opts ...kfake.Opt) (*kfake.Cluster, error) {
	fake, err := kfake.NewCluster(append(opts, kfake.ListenFn(listen))...)
	if err != nil {
		return nil, err
	}
	fake.ControlKey(kmsg.SyncGroup.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		holdUntilAssigned(fake, req.(*kmsg.SyncGroupRequest))
		return nil, nil, false
	})
	return fake, nil
}

// holdUntilAssigned lets a follower wait for its leader outside kfake. If kfake removes a member that waits inside,
// it miscounts those who have joined, and the next rebalance lasts for its whole timeout.
func holdUntilAssigned(fake *kfake.Cluster, req *kmsg.SyncGroupRequest) {
	unassigned := func() bool {
		group := fake.GroupInfo(req.Group)
		return group != nil && group.State == "CompletingRebalance" && group.Epoch == req.Generation
	}
	if isLeader := len(req.GroupAssignment) > 0; isLeader || !unassigned() {
		return
	}
	fake.SleepControl(func() {
		for unassigned() {
			time.Sleep(leaderPoll)
		}
	})
}

func listen(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	return lingeringListener{listener}, err
}

type lingeringListener struct{ net.Listener }

func (l lingeringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &lingeringConn{Conn: conn, closed: make(chan struct{})}, nil
}

// A lingeringConn keeps quiet about a client that is gone until kfake has tried to answer it. kfake starts a new member's
// session timer only if it can answer its join, so a member that died before that would keep its partitions for ever.
type lingeringConn struct {
	net.Conn
	closed chan struct{}
	close  sync.Once
}

func (c *lingeringConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		_ = c.Conn.Close() // so the answer fails, and kfake calls Close
		select {
		case <-c.closed:
		case <-time.After(longestRebalance):
		}
	}
	return n, err
}

func (c *lingeringConn) Close() error {
	c.close.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
