package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
)

// measurePage builds up a million running totals, and compares Weir's CPU under live load with and without a page open.
// It asks what the page asks: once a second, the status and the top rows of the report.
func (r *rig) measurePage(ctx context.Context) error {
	keys := max(2000, scaled(1_000_000, r.Scale))
	return r.tryLiveWithKeys(ctx, keys, func(ctx context.Context, f *liveFeed) error { return f.comparePage(ctx, keys) })
}

func freeAddress() (string, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return free.Addr().String(), free.Close()
}

func (f *liveFeed) comparePage(ctx context.Context, keys int) error {
	address, err := freeAddress()
	if err != nil {
		return err
	}
	weir, err := f.serve(ctx, f.input, append(f.settingsOf("a"), "WEIR_HTTP_ADDR="+address)...)
	if err != nil {
		return err
	}
	defer weir.stop(syscall.SIGTERM)
	if err := f.settle(ctx, weir); err != nil {
		return err
	}
	name := "An open page, " + count(keys) + " groups under the live load: "
	for range f.Rounds {
		closed, closedErr := share(weir, func() error { return sleep(ctx, f.Duration) })
		var oldest time.Duration
		open, err := share(weir, func() (err error) {
			oldest, err = watchPage(ctx, address, keys, f.Duration)
			return err
		})
		if err := errors.Join(closedErr, err); err != nil {
			return err
		}
		if err := f.record(
			figure(name+"CPU without it", closed, "% of a core"), figure(name+"CPU that it adds", open-closed, "% of a core"),
			figure(name+"the oldest rows shown", oldest.Seconds(), "s"),
		); err != nil {
			return err
		}
	}
	return nil
}

// watchPage returns the greatest age of the rows that it was shown. They have to be from all the groups.
func watchPage(ctx context.Context, address string, keys int, lasting time.Duration) (oldest time.Duration, _ error) {
	shown := false
	for end := time.Now().Add(lasting); time.Now().Before(end); {
		began := time.Now()
		_, statusErr := get(ctx, "http://"+address+"/api/page")
		rows, err := get(ctx, "http://"+address+"/api/page/by_user?tab=current&limit=6")
		if err := errors.Join(statusErr, err); err != nil {
			return 0, err
		}
		if asOf := gjson.GetBytes(rows, "asOf").Int(); asOf != 0 && gjson.GetBytes(rows, "matched").Int() < int64(keys) {
			return 0, fmt.Errorf("the page lacks some of %d groups: %.500s", keys, rows)
		} else if asOf != 0 {
			oldest, shown = max(oldest, time.Since(time.UnixMilli(asOf))), true
		}
		if err := sleep(ctx, time.Until(began.Add(time.Second))); err != nil {
			return 0, err
		}
	}
	if !shown {
		return 0, errors.New("the page showed no rows")
	}
	return oldest, nil
}

func get(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s %s", url, resp.Status, body)
	}
	return body, errors.Join(err, resp.Body.Close())
}
