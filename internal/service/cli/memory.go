package cli

import "runtime/debug"

// goMemoryLimit leaves room for the program's code, which is resident too, unless the budget is too small to spare it.
func goMemoryLimit(budget int64) int64 {
	const codeBytes, leastBytes = 48 << 20, 128 << 20
	return max(budget-codeBytes, min(budget, leastBytes))
}

// gcPercent is half of Go's default. The heap has few pointers, so collecting twice as often costs little.
const gcPercent = 50

// ballast is never touched, so it takes no memory. It makes a small heap look larger to the collector, which would
// otherwise run for every few megabytes that a job allocates.
var ballast []byte

func tuneCollector(budget int64, hasGOGC bool) {
	const ballastShare, mostBallast = 16, 64 << 20
	if !hasGOGC {
		debug.SetGCPercent(gcPercent)
		ballast = make([]byte, min(budget/ballastShare, mostBallast))
	}
	debug.SetMemoryLimit(goMemoryLimit(budget) + int64(len(ballast)))
}
