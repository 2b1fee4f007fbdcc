package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"
)

// KafkaHooks returns an option that adds a client's traffic with each broker to weir_kafka_*.
// Call it once, and give the option to any number of clients.
func (m *Metrics) KafkaHooks() kgo.Opt { return kgo.WithHooks(m.brokerHooks()) }

func (m *Metrics) brokerHooks() brokerHooks {
	shared := kprom.NewMetrics("weir", kprom.Subsystem("kafka"), kprom.Registerer(withoutBufferGauges{m.labelled}))
	return &sharedHooks{brokerHooks: shared}
}

// brokerHooks are the hooks of kprom that make sense summed over clients.
type brokerHooks interface {
	kgo.HookNewClient
	kgo.HookBrokerConnect
	kgo.HookBrokerDisconnect
	kgo.HookBrokerE2E // counts bytes and errors
}

// sharedHooks lets several clients use one kprom.Metrics, which would register its series anew
// for each client and drop them when any closes.
type sharedHooks struct {
	brokerHooks
	register sync.Once
}

func (h *sharedHooks) OnNewClient(client *kgo.Client) {
	h.register.Do(func() { h.brokerHooks.OnNewClient(client) })
}

// withoutBufferGauges leaves out kprom's gauges, which would describe the first client alone.
type withoutBufferGauges struct{ prometheus.Registerer }

func (r withoutBufferGauges) MustRegister(collectors ...prometheus.Collector) {
	for _, collector := range collectors {
		if _, single := collector.(prometheus.Metric); !single {
			r.Registerer.MustRegister(collector)
		}
	}
}
