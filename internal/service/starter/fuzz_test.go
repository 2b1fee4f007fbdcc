package starter

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/topology"
)

// Whatever is taken as a sample gives a valid job, whose source opens that sample.
func FuzzEveryJobIsValid(f *testing.F) {
	for _, seed := range []string{
		sales + "Total;;8;21595\n", "a,b\n,kg\nx,#DIV/0!\ny,(1)\nz,$2\n", `{"ts":1767225600,"a":{"b":[1,"x"]},"":null}`, "at=1 msg=\"a b\"",
		"2024-03-01 10:00:00,123 INFO saved\n", "Mar  1 10:00:00 web sshd[1]: hi\n", "date\tn\n1/2/2026\t46082\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sample string) {
		guess, err := format.GuessFile(strings.NewReader(sample))
		if err != nil {
			return
		}
		text := Job(guess, "sample", "", time.Now())
		job, err := topology.Parse("job.yaml", []byte(text), func(string) (string, bool) { return "", false })
		if err == nil {
			_, err = job.Sources[0].Format.OpenFile(strings.NewReader(sample))
		}
		if err != nil {
			t.Fatalf("%q: %v\n%s", sample, err, text)
		}
	})
}
