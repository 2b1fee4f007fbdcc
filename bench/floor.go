package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// runFloor does only what comes before a record's first field is read, and prints how many records it found.
// On a topic that is Weir's own fetcher, so Weir cannot beat it.
func runFloor(ctx context.Context, brokers, input string) (err error) {
	var records int
	if brokers == "" {
		records, err = countLines(input)
	} else {
		records, err = countRecords(ctx, brokers, input)
	}
	fmt.Println(records)
	return err
}

func countLines(path string) (lines int, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	scanner := bufio.NewScanner(file)
	for scanner.Buffer(make([]byte, 1<<20), 1<<20); scanner.Scan(); {
		lines++
	}
	return lines, errors.Join(scanner.Err(), file.Close())
}

func countRecords(ctx context.Context, brokers, topic string) (records int, _ error) {
	cluster, err := kafka.Connect(ctx, []kgo.Opt{kgo.SeedBrokers(strings.Split(brokers, ",")...)}, slog.Default())
	if err != nil {
		return 0, err
	}
	defer cluster.Close()
	all, err := cluster.Bounds(ctx, topic)
	for p, bounds := range all {
		err = errors.Join(err, fetch.Replay(ctx, cluster, p, bounds.Start, bounds.End, func(b *record.Batch) error {
			records += len(b.Values)
			return nil
		}))
	}
	return records, err
}
