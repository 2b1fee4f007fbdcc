package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// measureQuery asks one of two instances for a service's rows, a hundred times a second. Half of them are on the other.
func measureQuery(ctx context.Context, f *liveFeed) error {
	var address string
	var weir *process
	for _, name := range []string{"a", "b"} {
		var err error
		if address, err = freeAddress(); err != nil {
			return err
		}
		if weir, err = f.serve(ctx, f.input, "WEIR_HTTP_ADDR="+address, "WEIR_STATE_DIR="+filepath.Join(f.dir, name)); err != nil {
			return err
		}
		defer weir.kill()
	}
	if err := f.settle(ctx, weir); err != nil {
		return err
	}
	var took []time.Duration
	for end := time.Now().Add(f.Duration); time.Now().Before(end); {
		began := time.Now()
		if err := askForService(ctx, address, len(took)%100); err != nil {
			return err
		}
		took = append(took, time.Since(began))
		if err := sleep(ctx, time.Until(began.Add(10*time.Millisecond))); err != nil {
			return err
		}
	}
	slices.Sort(took)
	const name = "A query for one key, under the live load on two instances: "
	return f.record(
		figure(name+"p50", 1000*took[len(took)/2].Seconds(), "ms"),
		figure(name+"p99", 1000*took[len(took)*99/100].Seconds(), "ms"))
}

func askForService(ctx context.Context, address string, number int) error {
	service := string((&call{service: int64(number)}).appendField(nil, fieldService))
	body, err := get(ctx, "http://"+address+"/api/reports/by_service?service="+service)
	if err != nil {
		return err
	}
	if gjson.GetBytes(body, "rows.0.service").Str != service {
		return fmt.Errorf("asked for %s, and got %s", service, body)
	}
	return nil
}
