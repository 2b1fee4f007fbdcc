// Package weir is a stream processor that turns Kafka topics or files into reports, exactly once.
//
// A program uses it in one of two ways.
//
// It can describe a [Dataflow] in typed Go: sources such as [FromFiles] and [FromTopic] give a
// [Stream], steps such as [Map] and [ReduceByKey] make others, and sinks such as [Stream.ToTopic] end them.
//
// Package table adds rows that are updated and deleted, such as those of a database.
//
// Or it can build its own weir command with [Main], whose job files may then call the program's own
// [Function], [Aggregate] and [Processor].
//
// Package weirtest tests both, with no broker and no sleeping.
//
// # Functions that Weir calls
//
// Workers call them at the same time, and after a failure call them again with the same values. So they
// should depend on their arguments alone, and change none of them: a value may go to several steps.
// An error or a panic rejects the record or the result at hand, with its cause, and the run goes on.
//
// # Named steps
//
// A step that keeps state takes a name, under which the state outlives restarts and edits of the program.
// A new name starts it afresh.
//
// Its keys are made of numbers, strings, times, arrays and structs, and sort field by field. Its values
// may also have slices, maps, pointers, and types with MarshalBinary and UnmarshalBinary. A type that would
// lose data, such as an interface or a struct with an unexported field, is refused before anything runs.
package weir

import (
	"os"

	"github.com/weir/weir/internal/goapi/extension"
	"github.com/weir/weir/internal/service/cli"
)

// Main runs the weir command with the process's arguments and environment, and exits.
// Its job files may use the extensions.
func Main(extensions ...Extension) { os.Exit(cli.Run(os.Args[1:], unwrap(extensions))) }

func unwrap(extensions []Extension) (all []extension.Extension) {
	for _, e := range extensions {
		all = append(all, extension.Extension(e))
	}
	return all
}
