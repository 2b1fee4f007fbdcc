// Package weir is a stream processor that turns Kafka topics or files into reports, exactly once.
package weir

import (
	"os"

	"github.com/weir/weir/internal/cli"
)

// Main runs the weir command with the process's arguments and environment, and exits.
func Main() { os.Exit(cli.Run(os.Args[1:], new(cli.Build))) }
