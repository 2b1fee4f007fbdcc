package sqltest

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
)

// NewChanging returns the case of a seed in which a is a source of upserts by id. So is b, or else it appends.
func NewChanging(seed uint64) *Case {
	c := &Case{Seed: seed, Input: newInput(seed / queriesPerInput), Changing: true}
	c.change(seed / queriesPerInput)
	c.SQL, c.Views = c.write(false)
	c.DuckDB, _ = c.write(true)
	return c
}

var idField = regexp.MustCompile(`"id":\d+`)

// change turns the rows into inserts, updates and deletes. A key's records are in one partition.
func (in *Input) change(seed uint64) {
	r := rand.New(rand.NewPCG(seed, 4))
	in.Upserts = [2]bool{true, r.IntN(3) > 0}
	more := slices.DeleteFunc(newInput(seed+1<<50).Records, func(record Record) bool { return !in.Upserts[record.Source] })
	for _, record := range more {
		in.Records = slices.Insert(in.Records, r.IntN(len(in.Records)+1), record)
	}
	for i := range in.Records {
		record, id := &in.Records[i], r.IntN(14)
		if !in.Upserts[record.Source] {
			continue
		}
		record.Key, record.Partition = strconv.Itoa(20*record.Source+id), int32(id%2)
		if record.Value = idField.ReplaceAllString(record.Value, `"id":`+record.Key); r.IntN(5) == 0 {
			record.Value = ""
		}
	}
}

// After returns the case whose input is the rows that some of the records leave.
func (c *Case) After(records []Record) *Case {
	after, in := *c, *c.Input
	after.Input, in.Records = &in, nil
	current := map[string]Record{}
	for _, record := range records {
		switch {
		case record.Key == "":
			in.Records = append(in.Records, record)
		case record.Value == "":
			delete(current, record.Key)
		default:
			current[record.Key] = record
		}
	}
	for _, key := range slices.Sorted(maps.Keys(current)) {
		in.Records = append(in.Records, current[key])
	}
	return &after
}
