// Package kafkatest gives tests a Kafka cluster: the one that WEIR_TEST_BROKERS names, or else an embedded broker.
package kafkatest

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir/weir/kafka/embedded"
)

// Brokers returns seed brokers. Without WEIR_TEST_BROKERS, each call starts a broker that lasts until the test ends.
func Brokers(t testing.TB) []string {
	t.Helper()
	if brokers := os.Getenv("WEIR_TEST_BROKERS"); brokers != "" {
		return strings.Split(brokers, ",")
	}
	broker, err := embedded.Start(0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return []string{broker.Addr()}
}

// StartFake makes the test parallel, and starts brokers whose faults it controls.
func StartFake(t *testing.T, opts ...kfake.Opt) *kfake.Cluster {
	t.Parallel()
	fake, err := embedded.NewCluster(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	return fake
}

// Prefix returns a new prefix for topics and groups, so that tests can share a cluster.
func Prefix(t testing.TB) string {
	t.Helper()
	return "test-" + strings.ToLower(rand.Text()[:12]) + "-"
}
