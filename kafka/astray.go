package kafka

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var errAstray = errors.New("a request of the last transaction got no answer, and may yet reach the broker")

// astray counts the ends and offsets of transactions that were sent and never answered, franz-go's own retries included.
//
// In Kafka's first protocol such a request could still arrive, and end the next transaction halfway or set its
// offsets back. Only a new epoch shuts it out.
type astray struct{ atomic.Int64 }

func (a *astray) count(key int16, change int64) {
	if key == kmsg.EndTxn.Int16() || key == kmsg.TxnOffsetCommit.Int16() {
		a.Add(change)
	}
}

func (a *astray) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	a.count(key, 1)
}

func (a *astray) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if err == nil {
		a.count(key, -1)
	}
}
