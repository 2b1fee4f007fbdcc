package engine_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"pgregory.net/rapid"
)

// A modelRecord is a line of input, and what it means.
type modelRecord struct {
	text       string // empty for a blank line or a tombstone
	row        modelRow
	unreadable bool
	mistyped   string // a field with a value of the wrong type
}

// A modelInput is each source's partitions.
type modelInput map[*modelNode][][]modelRecord

// drawInput draws only sizes and seeds, as rapid's own draws are too skewed to fill many groups.
func drawInput(t *rapid.T, j *modelJob, sizes ...int) modelInput {
	input := modelInput{}
	for _, source := range j.sources {
		for range oneOf(t, 3, 1, 2) {
			rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), uint64(len(input[source]))))
			records := make([]modelRecord, oneOf(t, sizes...))
			for i := range records {
				ticks := (i-len(records)/2)/2 + pick(rng, 0, 0, 0, 0, 1, -1, -2, -rng.IntN(40))
				records[i] = randomRecord(rng, source, j.era.Add(j.tick*time.Duration(ticks)+pick(rng, 0, 0, -time.Millisecond)))
			}
			input[source] = append(input[source], records)
		}
	}
	return input
}

func unixSeconds(t time.Time) string { return fmt.Sprintf("%.3f", float64(t.UnixMilli())/1000) }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func randomRecord(rng *rand.Rand, source *modelNode, at time.Time) modelRecord {
	r := modelRecord{row: modelRow{
		"ts":   at,
		"n":    rng.Int64N(9) - 3,
		"big":  pick(rng, rng.Int64N(1000), -rng.Int64N(1000), 7, pick[int64](rng, math.MaxInt64, math.MinInt64, 1<<62, -1<<62, 1<<53+1)),
		"s":    pick(rng, "a", "a", "7", "7", "-12", "", "é\"\x00<"),
		"user": fmt.Sprint(pick(rng, "", "a user with a long name "), 1+rng.IntN(30)),
		"f":    float64(rng.IntN(41)-20) / 4,
		"ok":   rng.IntN(3) > 0,
	}}
	switch rng.IntN(80) {
	case 0:
		return modelRecord{}
	case 1:
		return modelRecord{text: pick(rng, `{"ts": 5, "n":`, `not JSON`, `{"n": 1}`, `{"ts": null}`, `{"ts": "noon"}`), unreadable: true}
	case 2:
		r.row["ts"] = at.AddDate(220, 0, 0)
	case 3, 4:
		r.mistyped = pick(rng, "n", "big", "f", "ok")
	}
	members := []string{`"ts":` + unixSeconds(r.row["ts"].(time.Time))}
	for _, f := range source.fields[1:] {
		if rng.IntN(8) == 0 {
			r.row[f.name] = nil
		}
		value, _ := json.Marshal(r.row[f.name]) // scalars cannot fail
		if f.name == r.mistyped {
			value = []byte(`"many"`)
		}
		if string(value) != "null" || rng.IntN(2) == 0 {
			members = append(members, fmt.Sprintf("%q:%s", f.name, value))
		}
	}
	if rng.IntN(10) == 0 {
		members = append(members, `"extra":{"n":[1]}`)
		rng.Shuffle(len(members), func(a, b int) { members[a], members[b] = members[b], members[a] })
	}
	r.text = "{" + strings.Join(members, ",") + "}"
	return r
}
