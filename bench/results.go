package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A result is a line of the results file: a run of the comparison, or a figure of Weir alone.
type result struct {
	Workload string `json:",omitempty"`
	Engine   string `json:",omitempty"`
	Input    int    `json:",omitempty"` // records, warm-up included
	Failed   bool   `json:",omitempty"`
	usage

	Measure string  `json:",omitempty"`
	Value   float64 `json:",omitempty"`
	Unit    string  `json:",omitempty"`

	Strain *strain `json:",omitempty"`
}

func figure(measure string, value float64, unit string) result {
	return result{Measure: measure, Value: value, Unit: unit}
}

func (r result) String() string {
	switch {
	case r.Strain != nil:
		return r.Strain.String()
	case r.Measure != "":
		return fmt.Sprintf("%s: %s %s", r.Measure, rounded(r.Value), r.Unit)
	case r.Failed:
		return fmt.Sprintf("%s, %s: failed", r.Workload, r.Engine)
	}
	return fmt.Sprintf("%s, %s: %s records per CPU second (%s records, %.2f s of CPU, %.2f s of the broker's, %.2f s of wall time, %.0f MiB, %.1f bytes written for each)",
		r.Workload, r.Engine, rounded(r.rate()), count(int(r.Records)), r.CPU, r.BrokerCPU, r.Wall, mebibytes(r.PeakRSS), r.Written)
}

// rate counts the broker's CPU, since engines differ in how much work they leave to it.
func (u usage) rate() float64 { return float64(u.Records) / (u.CPU + u.BrokerCPU) }

func (o options) resultsFile() string { return filepath.Join(o.Dir, o.Results+".jsonl") }

func (o options) record(results ...result) error {
	file, err := os.OpenFile(o.resultsFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	for _, r := range results {
		log.Print(r)
		err = errors.Join(err, json.NewEncoder(file).Encode(r))
	}
	return errors.Join(err, file.Close())
}

func (o options) readResults() (results []result, err error) {
	lines, err := os.ReadFile(o.resultsFile())
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(lines) {
		var r result
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", o.resultsFile(), len(results)+1, err)
		}
		results = append(results, r)
	}
	return results, nil
}

// runsOf returns the recorded runs of a workload at its size. Before the first there is no file.
func (o options) runsOf(w workload) ([]result, error) {
	all, err := o.readResults()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return slices.DeleteFunc(all, func(r result) bool { return r.Workload != w.name || r.Input != w.records() }), nil
}

// report prints the tables of all that the results file holds, and writes them and the chart beside it.
func (o options) report() (tables, drawing string, err error) {
	results, err := o.readResults()
	if err != nil {
		return "", "", err
	}
	rows := summarize(results)
	tables, drawing = verdictList(verdicts(rows))+comparisonTable(rows)+figureTable(results), chart(verdicts(rows))
	fmt.Print(tables, stressTable(results))
	base := filepath.Join(o.Dir, o.Results)
	log.Printf("writing %[1]s.md and %[1]s.svg", base)
	return tables, drawing, errors.Join(os.WriteFile(base+".md", []byte(tables), 0o644), os.WriteFile(base+".svg", []byte(drawing), 0o644))
}

// A summary holds the medians of one engine's good runs on one workload.
type summary struct {
	name, workload         string // its name and its title
	engine, engineTitle    string
	runs, failed           int
	rate, slowest, fastest float64 // records per CPU second
	timed                  float64 // seconds
	broker                 float64 // its percentage of the CPU
	written, peak          float64
}

// summarize never mixes scales: of each workload it takes the runs with as much input as the last one.
func summarize(results []result) (rows []summary) {
	for _, w := range workloads(1) {
		input := 0
		for _, r := range results {
			if r.Workload == w.name {
				input = r.Input
			}
		}
		for _, e := range engines() {
			s := summary{name: w.name, workload: fmt.Sprintf("%s (%s records)", w.title, count(input)), engine: e.name, engineTitle: e.title}
			var rates, walls, brokers, written, peaks []float64
			for _, r := range results {
				switch {
				case r.Workload != w.name || r.Engine != e.name || r.Input != input:
				case r.Failed:
					s.failed++
				default:
					rates, walls, brokers = append(rates, r.rate()), append(walls, r.Wall), append(brokers, 100*r.BrokerCPU/(r.CPU+r.BrokerCPU))
					written, peaks = append(written, r.Written), append(peaks, mebibytes(r.PeakRSS))
				}
			}
			if s.runs = len(rates); s.runs > 0 {
				s.rate, s.slowest, s.fastest = median(rates), slices.Min(rates), slices.Max(rates)
				s.timed, s.broker, s.written, s.peak = median(walls), median(brokers), median(written), median(peaks)
			}
			if s.runs+s.failed > 0 {
				rows = append(rows, s)
			}
		}
	}
	return rows
}

func comparisonTable(rows []summary) string {
	if len(rows) == 0 {
		return ""
	}
	lines := []string{
		"| Workload | Engine | Records per CPU second | Range | Weir's rate over it | Broker's share, % | Bytes written per record | With 3 replicas | Timed, s | Peak RSS, MiB | Runs |",
		"|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|",
	}
	for i, s := range rows {
		workload, runs := s.workload, strconv.Itoa(s.runs)
		if i > 0 && rows[i-1].workload == workload {
			workload = ""
		}
		if s.failed > 0 {
			runs += fmt.Sprintf(", and %d failed", s.failed)
		}
		weir, ratio := "weir", "–"
		if s.engine == "local" || s.engine == "file-floor" {
			weir = "local"
		}
		for _, other := range rows {
			if other.workload == s.workload && other.engine == weir && s.engine != weir && s.runs > 0 && other.runs > 0 {
				ratio = rounded(other.rate/s.rate) + "×"
			}
		}
		cells := []string{
			workload, s.engineTitle, cell(s.rate), spread(s.runs, s.slowest, s.fastest), ratio,
			cell(s.broker), cell(s.written), cell(3 * s.written), cell(s.timed), cell(s.peak), runs,
		}
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
	}
	return strings.Join(lines, "\n") + "\n\n"
}

func figureTable(results []result) string {
	var first []result
	values := map[string][]float64{}
	for _, r := range results {
		if r.Measure == "" {
			continue
		}
		if values[r.Measure] == nil {
			first = append(first, r)
		}
		values[r.Measure] = append(values[r.Measure], r.Value)
	}
	if len(first) == 0 {
		return ""
	}
	lines := []string{"| Measure | Median | Range | Runs |", "|---|--:|--:|--:|"}
	for _, r := range first {
		v := values[r.Measure]
		lines = append(lines, fmt.Sprintf("| %s | %s %s | %s | %d |",
			r.Measure, rounded(median(v)), r.Unit, spread(len(v), slices.Min(v), slices.Max(v)), len(v)))
	}
	return strings.Join(lines, "\n") + "\n\n"
}

func spread(runs int, least, most float64) string {
	if runs < 2 {
		return "–"
	}
	return rounded(least) + " to " + rounded(most)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// cell shows a dash for what was not measured.
func cell(v float64) string {
	if v == 0 {
		return "–"
	}
	return rounded(v)
}

// rounded keeps three significant digits.
func rounded(v float64) string {
	if v == 0 {
		return "0"
	}
	decimals := 2 - int(math.Floor(math.Log10(math.Abs(v))))
	if decimals > 0 {
		return strconv.FormatFloat(v, 'f', decimals, 64)
	}
	unit := math.Pow10(-decimals)
	return count(int(math.Round(v/unit) * unit))
}

func count(n int) string { return humanize.Comma(int64(n)) }

func mebibytes(bytes uint64) float64 { return float64(bytes) / (1 << 20) }
