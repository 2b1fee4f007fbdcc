package main

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
)

// A strain is what a stress case took.
type strain struct {
	Title         string
	CPU           float64 // seconds, as are the next two
	Stop, StopCPU float64 // from SIGTERM to the exit
	PeakRSS       uint64
	ProgressBytes float64 `json:",omitempty"` // of one commit, to all shards
	Commits       int     `json:",omitempty"` // that sent progress; a busy machine makes fewer
}

func (s strain) String() string {
	progress := "–"
	if s.Commits > 0 {
		progress = rounded(s.ProgressBytes) + ", in " + english.Plural(s.Commits, "commit", "")
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %.2f | %s |", s.Title, cell(mebibytes(s.PeakRSS)), cell(s.CPU), cell(s.Stop), s.StopCPU, progress)
}

// stressTable shows the last run of each case and size.
func stressTable(results []result) string {
	last := map[string]*strain{}
	for _, r := range results {
		if r.Strain != nil {
			last[r.Strain.Title] = r.Strain
		}
	}
	if len(last) == 0 {
		return ""
	}
	table := "| Job | Peak RSS, MiB | CPU, s | SIGTERM to exit, s | CPU in that time, s | Progress, bytes a commit |\n|---|--:|--:|--:|--:|--:|\n"
	tenfold := stressCases(10)
	for i, base := range stressCases(1) {
		for _, c := range []stressCase{base, tenfold[i]} {
			if s := last[c.title]; s != nil {
				table += s.String() + "\n"
			}
		}
	}
	return table
}
