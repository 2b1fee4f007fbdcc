package format

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/format/match"
)

// lineField is the one field of the text format.
const lineField = "line"

func (s *Spec) compileText(p *problems) {
	for i := range s.fields {
		f := &s.fields[i]
		if name, _, ok := f.from(); f.inValue() && (!ok || name != lineField) {
			p.add("from", i, "format: text has one field, line; give %s from: line, or take lines apart with format: regex", f.Name)
		}
	}
}

type textParser struct {
	columns []*column
}

func (p textParser) parse(text string, row int32) error {
	for _, c := range p.columns {
		if err := c.setCell(row, text); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spec) compileRegex(p *problems) {
	if s.Pattern == "" {
		p.add("pattern", -1, `format: regex needs a pattern with named groups, such as '(?P<level>\w+) (?P<message>.*)', or one of apache, nginx and syslog`)
		return
	}
	if s.preset = presets[s.Pattern]; s.preset != nil {
		s.compilePreset(p)
		return
	}
	var err error
	if s.pattern, err = match.Compile(s.Pattern); err != nil {
		if cause, ok := errors.AsType[*syntax.Error](err); ok {
			err = fmt.Errorf("%s: %s", cause.Code, quote(cause.Expr))
		}
		p.add("pattern", -1, "the pattern is not valid RE2: %v", err)
		return
	}
	for i := range s.fields {
		if f := &s.fields[i]; f.inValue() {
			if err := f.findGroup(s.pattern.Regexp); err != nil {
				p.add("from", i, "%v", err)
			}
		}
	}
}

func (f *field) findGroup(pattern *regexp.Regexp) error {
	name, mayBeNumber, ok := f.from()
	if !ok {
		return errors.New("from must be the name of one of the pattern's groups")
	}
	all := pattern.SubexpNames()
	if f.position = pattern.SubexpIndex(name); f.position >= 0 {
		if slices.Contains(all[f.position+1:], name) {
			return fmt.Errorf("the pattern has several groups named %q", name)
		}
		return nil
	}
	if number, err := strconv.Atoi(name); mayBeNumber && err == nil && number >= 0 && number < len(all) {
		f.position = number
		return nil
	}
	named := slices.DeleteFunc(slices.Clone(all), func(group string) bool { return group == "" })
	if len(named) == 0 {
		return fmt.Errorf("the pattern has no group named %q; write one as (?P<%s>...), or take the pattern apache, nginx or syslog", name, name)
	}
	return fmt.Errorf("the pattern has no group named %q%s", name, choices(name, named))
}

type regexParser struct {
	matcher *match.Matcher
	columns []*column
}

func newRegexParser(s *Spec, d *Decoder, columns []*column) parser {
	if p := s.preset; p != nil {
		return &presetParser{p.what, p.newScanner(d), make([]string, len(p.groups)), columns}
	}
	return regexParser{s.pattern.Matcher(), columns}
}

func (p regexParser) parse(text string, row int32) error {
	bounds := p.matcher.Find(text)
	if bounds == nil && strings.TrimRight(text, " \t") != text { // nobody sees the spaces at a line's end
		bounds = p.matcher.Find(strings.TrimRight(text, " \t"))
	}
	if bounds == nil {
		return fmt.Errorf("the line %s does not match the pattern", quote(text))
	}
	for _, c := range p.columns {
		group := ""
		if start := bounds[2*c.position]; start >= 0 {
			group = text[start:bounds[2*c.position+1]]
		}
		if err := c.setCell(row, group); err != nil {
			return err
		}
	}
	return nil
}
