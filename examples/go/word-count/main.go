// Word-count counts the words on standard input.
package main

import (
	"os"
	"strings"

	"github.com/weir/weir"
)

type count = weir.Pair[string, int]

func main() {
	flow := weir.New("word-count")
	lines := weir.FromFiles[string](flow, "-") // on Kafka: weir.FromTopic[string](flow, "lines")
	words := weir.FlatMap(lines, func(line string, emit func(count)) error {
		for word := range strings.FieldsSeq(strings.ToLower(line)) {
			emit(count{Key: word, Value: 1})
		}
		return nil
	})
	counts := weir.ReduceByKey(words, "counts", weir.Window{}, func(a, b int) (int, error) { return a + b, nil })
	counts.ToWriter(os.Stdout) // on Kafka: counts.ToTopic("counts")
	flow.Main()
}
