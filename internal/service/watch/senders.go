package watch

import (
	"cmp"
	"context"

	"github.com/weir/weir/internal/connect/send"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// A Sender is one target of a node, as its consumer group shows it. Prometheus has no group, and is not among them.
type Sender struct {
	Node   string `json:"node"`
	Target string `json:"target"`
	Lag    int64  `json:"lag"`
	Error  string `json:"error,omitempty"` // of its last attempt, or why its group cannot be read
}

func (w *Watcher) senders(ctx context.Context, conn *connection, s *snapshot) (senders []Sender) {
	for _, out := range w.job.Outputs {
		for _, t := range out.Targets() {
			if t.Kind == plan.Prometheus {
				continue
			}
			sender, topic := Sender{Node: out.Node, Target: t.Name}, w.options.Prefix+out.Topic
			offsets, err := conn.cluster.LastCommitted(ctx, w.options.Prefix+t.Group(w.job, out))
			if err != nil {
				sender.Error = err.Error()
			}
			for i, e := range s.topics[topic] {
				offset := offsets[kafka.Partition{Topic: topic, Index: int32(i)}]
				sender.Lag += max(e.stable-max(offset.At, e.start), 0)
				sender.Error = cmp.Or(sender.Error, send.ProgressAt(offset).Error)
			}
			senders = append(senders, sender)
		}
	}
	return senders
}
