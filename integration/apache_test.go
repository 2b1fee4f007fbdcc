//go:build unix

package integration

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// An apacheKafka is a cluster that one test has started for itself.
type apacheKafka struct {
	t       *testing.T
	env     []string
	brokers []string
}

// startApacheKafka takes the first of nine ports, and other settings of scripts/kafka.sh.
func startApacheKafka(t *testing.T, port int, env ...string) *apacheKafka {
	k := &apacheKafka{t: t, env: append(env, "KAFKA_DIR="+t.TempDir(), fmt.Sprint("KAFKA_PORT=", port))}
	t.Cleanup(func() { k.script("kill") })
	k.brokers = strings.Split(k.script("start"), ",")
	return k
}

func (k *apacheKafka) script(args ...string) string {
	k.t.Helper()
	cmd := exec.Command(filepath.Join(root, "scripts", "kafka.sh"), args...)
	var complaints strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), k.env...), &complaints
	out, err := cmd.Output()
	if err != nil {
		k.t.Fatalf("kafka.sh %s: %v\n%s", args, err, &complaints)
	}
	return strings.TrimSpace(string(out))
}

// freePorts returns the first of nine free ports, below those that the system hands out by itself.
func freePorts(t *testing.T) int {
	for range 100 {
		first, free := 20000+10*rand.IntN(1000), 0
		for ; free < 9; free++ {
			listener, err := net.Listen("tcp", loopback(first+free))
			if err != nil || listener.Close() != nil {
				break
			}
		}
		if free == 9 {
			return first
		}
	}
	t.Fatal("found no free ports")
	return 0
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func onApacheKafka() bool { return os.Getenv("WEIR_TEST_BROKERS") != "" }
