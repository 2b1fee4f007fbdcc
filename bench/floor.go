package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A floor computes the four gateway reports with every field's position known at compile time. It validates
// nothing, stores nothing and writes no rows: the practical limit for Go.
type floor struct {
	isJSON  bool
	windows map[int64]*[4]map[string]*totals
	key     []byte
}

// runFloor reads the file or, with brokers, that many records of the topic. It prints how many rows it has.
func runFloor(ctx context.Context, brokers, input string, records int) error {
	f := floor{isJSON: strings.HasSuffix(input, ".json"), windows: map[int64]*[4]map[string]*totals{}}
	var err error
	if brokers == "" {
		err = f.readFile(input)
	} else {
		err = f.readTopic(ctx, brokers, input, records)
	}
	delete(f.windows, closingTime/60_000)
	rows := 0
	for _, w := range f.windows {
		rows += len(w[0]) + len(w[1]) + len(w[2]) + len(w[3])
	}
	fmt.Println(rows)
	return err
}

func (f *floor) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 1<<20), 1<<20)
	for lines.Scan() {
		f.add(lines.Bytes())
	}
	return errors.Join(lines.Err(), file.Close())
}

func (f *floor) readTopic(ctx context.Context, brokers, topic string, records int) error {
	client, err := newConsumer(brokers, kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	for records > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) { f.add(r.Value) })
		records -= fetches.NumRecords()
	}
	return nil
}

func (f *floor) add(line []byte) {
	var cell [fieldTrace][]byte
	for i := range cell {
		end := bytes.IndexByte(line, ',')
		cell[i], line = line[:end], line[end+1:]
		if f.isJSON {
			cell[i] = cell[i][bytes.IndexByte(cell[i], ':')+1:]
		}
	}
	minute, size, code, ms := number(cell[fieldTS])/60_000, number(cell[fieldBytes]), number(cell[fieldError]), number(cell[fieldMS])
	w := f.windows[minute]
	if w == nil {
		w = &[4]map[string]*totals{{}, {}, {}, {}}
		f.windows[minute] = w
	}
	add := func(groups map[string]*totals, key []byte) {
		t := groups[string(key)]
		if t == nil {
			t = &totals{}
			groups[string(key)] = t
		}
		t.add(size, code, ms)
	}
	add(w[0], cell[fieldService])
	add(w[1], cell[fieldApp])
	if code != 0 {
		f.key = append(append(f.key[:0], cell[fieldService]...), cell[fieldError]...)
		add(w[2], f.key)
	}
	f.key = append(append(f.key[:0], cell[fieldRegion]...), cell[fieldVersion]...)
	add(w[3], f.key)
}

func number(digits []byte) (v int64) {
	for _, c := range digits {
		v = v*10 + int64(c-'0')
	}
	return v
}
