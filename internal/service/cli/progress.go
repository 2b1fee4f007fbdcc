package cli

import (
	"cmp"
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/service/display"
)

// showProgress follows the reading of files, if standard error is a terminal that is not being typed into.
func showProgress(files []input.File) (stop func()) {
	columns, _, err := term.GetSize(int(os.Stderr.Fd()))
	streamed := slices.ContainsFunc(files, func(f input.File) bool { return f.Streamed })
	if err != nil || os.Getenv("TERM") == "dumb" || streamed && term.IsTerminal(int(os.Stdin.Fd())) {
		return func() {}
	}
	var total int64
	for i := 0; i < len(files) && !streamed; i++ {
		total += files[i].Size
	}
	progress := display.StartProgress(os.Stderr, cmp.Or(columns, 80), total)
	for i := range files {
		files[i].Progress = progress.Done
	}
	return progress.Stop
}
