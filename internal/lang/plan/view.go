package plan

// A View is what is known of a node that is written in SQL. Its work is in the job's stages, streams and reports.
type View struct {
	Name     string
	SQL      string
	Changing bool     // a later row replaces an earlier one with its key
	Why      string   // it is changing, if its inputs only append, and what would make it append
	Key      []string // of its records; nil for none
	State    []string // what each of its operators keeps, and what bounds that
	Growth   []Growth

	// For printing:
	InOrder       bool // the rows come sorted
	Order         []PrintOrder
	Limit, Offset int64 // left to the printer; Limit is -1 for none
}

// A Growth is state that nothing bounds.
type Growth struct {
	Offset int // in the SQL
	Line   int // in the job file
	Text   string
}

// A PrintOrder is one key by which printed rows are sorted.
type PrintOrder struct {
	Field                  int // in Output.Fields
	Descending, NullsFirst bool
}

// View returns the view of that name, or nil.
func (j *Job) View(name string) *View {
	for _, v := range j.Views {
		if v.Name == name {
			return v
		}
	}
	return nil
}
