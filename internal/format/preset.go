package format

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/vec"
)

// A preset is a ready-made pattern. It is a scanner of its own, which is faster than RE2 and can do
// what that cannot, such as work out a year.
type preset struct {
	what   string
	groups []Field // with the types that suit them
	// newScanner returns a function that fills in a line's groups, which are empty at first.
	newScanner func(*Decoder) func(line string, row int32, groups []string) (ok bool)
}

var presets = map[string]*preset{"apache": &accessLog, "nginx": &accessLog, "syslog": &syslog}

// ImpliedFields returns the fields of a source that declares none, or nil if it has to.
func (c Config) ImpliedFields() []Field {
	if p := presets[c.Pattern]; p != nil && c.Kind == Regex {
		return slices.Clone(p.groups)
	}
	if c.Kind == Text {
		return []Field{{Name: lineField, Type: vec.String}}
	}
	return nil
}

func (s *Spec) compilePreset(p *problems) {
	var names []string
	for _, group := range s.preset.groups {
		names = append(names, group.Name)
	}
	for i := range s.fields {
		f := &s.fields[i]
		if !f.inValue() {
			continue
		}
		name, _, _ := f.from()
		if f.position = slices.Index(names, name); f.position < 0 {
			p.add("from", i, "the pattern %s has no group named %q%s", s.Pattern, name, choices(name, names))
		} else if f.Type == vec.Time && f.Layout == "" {
			f.Layout = s.preset.groups[f.position].Layout
			f.time, _ = newTimeLayout(f.Layout) // it is Weir's own
		}
	}
}

type presetParser struct {
	what    string
	scan    func(line string, row int32, groups []string) bool
	groups  []string
	columns []*column
}

func (p *presetParser) parse(text string, row int32) error {
	if clear(p.groups); !p.scan(text, row, p.groups) {
		return fmt.Errorf("the line %s is not %s", quote(text), p.what)
	}
	for _, c := range p.columns {
		group := p.groups[c.position]
		if group == "-" {
			group = ""
		}
		if err := c.setCell(row, group); err != nil {
			return err
		}
	}
	return nil
}
