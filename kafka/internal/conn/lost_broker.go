package conn

import (
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"
)

// lostBrokerHook has a client ask for the cluster's brokers whenever it cannot reach one.
//
// franz-go forgets a coordinator that refuses connections only in some kinds of request. OffsetFetch, DescribeGroups and
// AddPartitionsToTxn go to it for as long as the client's metadata lists that broker, which may be five minutes.
type lostBrokerHook struct {
	client *kgo.Client
	asking rate.Sometimes
}

func newLostBrokerHook() *lostBrokerHook {
	return &lostBrokerHook{asking: rate.Sometimes{Interval: 250 * time.Millisecond}}
}

func (h *lostBrokerHook) OnNewClient(client *kgo.Client) { h.client = client }

func (h *lostBrokerHook) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		h.asking.Do(h.client.ForceMetadataRefresh)
	}
}
