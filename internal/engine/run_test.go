package engine

import (
	"runtime"
	"testing"
	"weak"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/topology"
)

func TestAFinishedRunLetsGoOfItsInput(t *testing.T) {
	job, err := topology.Parse("job.yaml", []byte("{name: j, sources: {s: {fields: {n: int}}}, streams: {all: {from: s}}}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	program := processors.NewProgram(job, plan.Run{Shards: 1}, nil)
	p := &pipeline{tuning: Tuning{}.withDefaults(), program: program}
	input, relay, source := new([1 << 20]byte), newRelay(noTimes), job.Sources[0]
	held := weak.Make(input)
	p.start(&run{
		feed: plan.Feed{Source: source, Format: source.Format}, relay: &relay, ticks: new(ticks),
		read:    func(*buffers, bool, int) (bool, error) { return input[0] != 0, nil },
		release: func() { input[0] = 0 },
	})(&worker{Worker: program.NewWorker()})
	runtime.GC()
	if state := p.runs[0].state; state != finished || held.Value() != nil {
		t.Errorf("the run is in state %d, and its input is still held: %t", state, held.Value() != nil)
	}
	runtime.KeepAlive(p)
}
