package archive

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/internal/lang/plan"
)

const intentVersion = 1

// An intent says that a partition's rows before From are archived, and that those in [From, To) go into
// the files named after From. With From equal to To, nothing is under way.
type intent struct {
	Version int    `json:"weir_archive"`
	Place   string `json:"place"` // a fingerprint of where the files go
	Topic   string `json:"topic"` // its ID
	From    int64  `json:"from"`
	To      int64  `json:"to"`

	// A second try keeps these, whatever the job says by then.
	Layout     plan.ArchiveLayout `json:"layout"`
	FinalsOnly bool               `json:"finals_only"`

	partition int32
}

func (i intent) encode() []byte {
	text, _ := json.Marshal(i) // it has only texts and numbers
	return text
}

// decodeIntent is false for what something else wrote.
func decodeIntent(text []byte, partition int32) (_ intent, ok bool, _ error) {
	i := intent{partition: partition}
	ok = json.Unmarshal(text, &i) == nil && i.Version > 0
	if i.Version > intentVersion {
		return i, false, fmt.Errorf("a newer Weir has written the archive's progress, in format %d", i.Version)
	}
	return i, ok, nil
}

// stem names the intent's files.
func (i intent) stem() string { return fmt.Sprintf("%s-%d-%020d", i.Topic, i.partition, i.From) }

func (i intent) done() intent {
	i.From = i.To
	return i
}

func (i intent) notesFolder() string { return fmt.Sprintf("%s/%s-%d", ownFolder, i.Topic, i.partition) }

// note is where the store has its copy of the intent. The names sort by offset, so a frozen instance that
// wakes can add an old note, but not replace the latest.
// The note that a run is done sorts between that run's and the next one's.
func (i intent) note() string {
	if i.From == i.To {
		return fmt.Sprintf("%s/%020d.done", i.notesFolder(), i.To-1)
	}
	return fmt.Sprintf("%s/%020d", i.notesFolder(), i.From)
}

// latestNote returns the last intent that was acted on for the same topic and partition.
func (i intent) latestNote(ctx context.Context, in store) (_ intent, found bool, _ error) {
	names, err := in.list(ctx, i.notesFolder())
	if err != nil || len(names) == 0 {
		return i, false, err
	}
	last := names[len(names)-1]
	text, err := in.get(ctx, last)
	if err != nil {
		return i, false, err
	}
	noted, ok, err := decodeIntent(text, i.partition)
	if err == nil && (!ok || noted.note() != last) {
		err = fmt.Errorf("%s is not a note of the archive's progress", last)
	}
	noted.Place = i.Place // the files may have been moved here with it
	return noted, true, err
}

// removeEarlierNotes does its best. If the store does not allow it, they only take room.
func (i intent) removeEarlierNotes(ctx context.Context, in store) {
	names, _ := in.list(ctx, i.notesFolder())
	for _, name := range names {
		if name >= i.note() || in.remove(ctx, name) != nil {
			return
		}
	}
}
