//go:build unix

package integration

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// kcat is built on librdkafka, and shares no code with the embedded broker.
func TestKcatFeedsAndReadsDev(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Skip("kcat is not installed")
	}
	port := freePorts(t)
	s := siteOn(t, []string{loopback(port)})
	s.prefix = ""
	dev := instance{site: s, name: "dev", binary: releaseBinary}.with("WEIR_HTTP_ADDR=127.0.0.1:0", "TMPDIR="+s.dir)
	p := dev.spawn(false, []string{"dev", s.writeFile("shop.yaml", shop(totals)), "--port", fmt.Sprint(port)})
	s.awaitEnds("shop.totals")

	kcat := func(ctx context.Context, input string, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "kcat", append(args, "-q", "-b", loopback(port))...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("kcat %s: %w: %s", args, err, out)
		}
		return string(out), nil
	}
	_, err := kcat(s.ctx, sale(1, "apple", 1)+"\n"+sale(2, "apple", 10)+"\n", "-P", "-t", "sales")
	s.must(err)
	s.await(func(ctx context.Context) error {
		const want = `{"item":"apple"} {"item":"apple","sold":11}` + "\n"
		got, err := kcat(ctx, "", "-C", "-e", "-t", "shop.totals", "-f", `%k %s\n`, "-X", "isolation.level=read_committed")
		if err == nil && !strings.HasSuffix(got, want) {
			return fmt.Errorf("kcat read %q, want it to end in %q", got, want)
		}
		return err
	})
	p.awaitLog(`apple.*11`)
	p.stop()
}
