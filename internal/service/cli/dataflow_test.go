package cli

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/weir/weir/internal/goapi/dataflow"
)

func TestDataflowCommandLine(t *testing.T) {
	for args, want := range map[string]dataflowLine{
		"":                        {name: "run"},
		"--drain --final":         {name: "run", Command: dataflow.Command{Drain: true, Final: true}},
		"run --skip-lost":         {name: "run", Command: dataflow.Command{SkipLost: true}},
		"--cpu-profile=p --drain": {name: "run", cpuProfile: "p", Command: dataflow.Command{Drain: true}},
		"check":                   {name: "check"},
		"plan":                    {name: "plan", format: "text"},
		"plan --format dot":       {name: "plan", format: "dot"},
		"plan --format=mermaid":   {name: "plan", format: "mermaid"},
		"reset":                   {name: "reset", Command: dataflow.Command{Reset: true}},
		"reset --yes":             {name: "reset", Command: dataflow.Command{Reset: true, Yes: true}},
		"health --ready":          {name: "health", health: healthCommand{Ready: true}},
	} {
		if got, err := parseDataflowLine(strings.Fields(args)); err != nil || got != want {
			t.Errorf("%q gave %+v and %v, want %+v", args, got, err, want)
		}
	}
	for args, want := range map[string]string{
		"dev": "unexpected argument dev", "--drain reset": "unexpected argument reset", "--yes": "unknown flag --yes",
		"plan --format svg": `not "svg"`, "plan --format": "needs an argument",
	} {
		if _, err := parseDataflowLine(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", args, err, want)
		}
	}
	if _, err := parseDataflowLine([]string{"plan", "-h"}); !errors.Is(err, flag.ErrHelp) {
		t.Errorf("-h gave %v", err)
	}
}
