// Weir turns Kafka topics or files into reports. Run "weir --help" for its commands.
package main

import (
	_ "time/tzdata" // a job's time zone works on machines that have no zone files

	"github.com/weir/weir"
)

func main() { weir.Main() }
