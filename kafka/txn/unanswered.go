package txn

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var errUnanswered = errors.New("a request of the last transaction got no answer, and may yet reach the broker")

// unanswered counts the ends and offsets of transactions that were sent and never answered, franz-go's own retries included.
//
// In Kafka's first protocol such a request could still arrive, and end the next transaction halfway or set its
// offsets back. Only a new epoch shuts it out.
type unanswered struct{ atomic.Int64 }

func (u *unanswered) count(key int16, change int64) {
	if key == kmsg.EndTxn.Int16() || key == kmsg.TxnOffsetCommit.Int16() {
		u.Add(change)
	}
}

func (u *unanswered) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	u.count(key, 1)
}

func (u *unanswered) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if err == nil {
		u.count(key, -1)
	}
}
