package lua

import "slices"

// A loop that never ends would use up all the steps of every row, and slow the job to a few rows a second.
// The compiler therefore finds the loops that nothing can end, and they fail after their first turn.
// Such a loop could only have ended in an error, so the same rows are rejected, but at once.

// These stand beside the names of variables in what source reads and writes. No name looks like them.
const (
	anyTable = "[]"
	anyCall  = "()"
	anyExit  = "->" // break, return or goto
)

// effects are what the source so far reads and writes, in its order.
type effects struct {
	reads, writes []string

	functions int  // that the script defines, besides the one that it may be
	usesTable bool // it names the table library, the only one that changes its arguments
}

func (e *effects) read(name string) { e.reads = append(e.reads, name) }

func (e *effects) write(name string) { e.writes = append(e.writes, name) }

// failIfEndless takes the names that a loop's condition reads and that its body writes.
// It returns what the loop does after each whole turn.
func (e *effects) failIfEndless(reads, writes []string, line int) func(*frame) {
	mayEnd := slices.Contains(writes, anyExit) || slices.Contains(reads, anyCall) ||
		slices.ContainsFunc(reads, func(name string) bool { return slices.Contains(writes, name) })
	mayEndInCall := len(reads) > 0 && slices.Contains(writes, anyCall)
	return func(f *frame) {
		// Under pcall, an error is a way out.
		if !mayEnd && f.protected == 0 && (!mayEndInCall || e.functions == 0 && !e.usesTable) {
			panic(&Error{Line: line, Message: "this loop never ends: nothing in it changes its condition", isLimit: true})
		}
	}
}
