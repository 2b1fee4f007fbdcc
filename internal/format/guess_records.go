package format

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/record"
)

// A columnSet finds columns by their paths, and adds them in the order in which they first appear.
type columnSet struct {
	*Guess
	byPath map[string]*GuessedColumn
}

// add notes a value's place. It returns nil if there are too many.
func (s columnSet) add(path ...string) *GuessedColumn {
	key := strings.Join(path, "\x00")
	if s.byPath[key] == nil && len(s.Columns) < maxGuessed {
		c := &GuessedColumn{Field: Field{Name: strings.Join(path, "_")}}
		for _, step := range path {
			c.Path = append(c.Path, PathStep{Key: step})
		}
		s.byPath[key], s.Columns = c, append(s.Columns, c)
	}
	return s.byPath[key]
}

func (g *Guess) readJSON(objects []string) {
	const maxLevels = 4
	set := columnSet{g, map[string]*GuessedColumn{}}
	var walk func(object gjson.Result, path []string)
	walk = func(object gjson.Result, path []string) {
		object.ForEach(func(key, value gjson.Result) bool {
			path := append(path, key.Str)
			value, isOne := g.asOneValue(value, path)
			if value.IsObject() && !isOne && len(path) < maxLevels {
				walk(value, path)
			} else if c := set.add(path...); c != nil && value.Type != gjson.Null {
				c.addJSON(value)
			}
			return true
		})
	}
	for _, text := range objects {
		walk(gjson.Parse(text), make([]string, 0, maxLevels))
	}
	// An object that is null at times is there by its parts.
	all := slices.Clone(g.Columns)
	g.Columns = slices.DeleteFunc(g.Columns, func(c *GuessedColumn) bool {
		return c.Filled == 0 && slices.ContainsFunc(all, func(other *GuessedColumn) bool {
			return len(other.Path) > len(c.Path) && slices.Equal(other.Path[:len(c.Path)], c.Path)
		})
	})
}

func (c *GuessedColumn) addJSON(value gjson.Result) {
	c.isMixed = c.isMixed || value.IsObject() || c.Filled > 0 && c.isList != value.IsArray()
	c.isList, c.Filled = value.IsArray(), c.Filled+1
	for _, item := range value.Array() {
		c.isNested = c.isNested || item.Type == gjson.JSON
		if item.Type == gjson.String {
			c.texts, c.isQuoted = append(c.texts, item.Str), true
			c.spellings.add(item.Str)
		} else if item.Type != gjson.Null {
			c.texts = append(c.texts, item.Raw)
		}
	}
}

func (c *GuessedColumn) addText(text string) {
	c.spellings.add(text)
	if text = trimSpace(text); text != "" {
		c.texts, c.Filled = append(c.texts, text), c.Filled+1
	}
}

func most(part, whole int) bool { return 5*part >= 4*whole || nearlyAll(part, whole) }

func (g *Guess) tryPreset(pattern string, records []string) bool {
	p := presets[pattern]
	scan := p.newScanner(&Decoder{batch: &record.Batch{Timestamps: []int64{-1}}})
	columns, groups, matched := make([]*GuessedColumn, len(p.groups)), make([]string, len(p.groups)), 0
	for i, f := range p.groups {
		columns[i] = &GuessedColumn{Field: f}
	}
	for _, line := range records {
		if clear(groups); scan(line, 0, groups) && (p != &syslog || isSurelySyslog(groups)) {
			matched++
			for i, group := range groups {
				if group != "-" {
					columns[i].addText(group)
				}
			}
		}
	}
	if !most(matched, len(records)) {
		return false
	}
	g.Kind, g.Pattern, g.Records = Regex, pattern, matched
	g.doubtOthers(len(records))
	for _, c := range columns {
		if c.Filled > 0 {
			g.measure(c)
			c.Layout, g.Columns = "", append(g.Columns, c)
		}
	}
	return true
}

// isSurelySyslog tells it from the many logs that have a time, a level in capitals, and a message.
func isSurelySyslog(groups []string) bool {
	host := groups[syslogHost]
	return groups[syslogSeverity] != "" || groups[syslogApp] != "" && strings.Trim(host, "[]ABCDEFGHIJKLMNOPQRSTUVWXYZ") != ""
}

func (g *Guess) tryLogfmt(records []string) bool {
	type pair struct{ key, value string }
	var pairs []pair
	matched := 0
	for _, line := range records {
		before, at := len(pairs), skipSpace(line, 0)
		for at < len(line) {
			key, value, end, err := readLogfmtPair(line, at)
			if err != nil || end == at+len(key) && len(pairs) == before {
				break
			}
			pairs, at = append(pairs, pair{key, strings.Trim(value, `"`)}), skipSpace(line, end)
		}
		if at == len(line) {
			matched++
		} else {
			pairs = pairs[:before]
		}
	}
	if !most(matched, len(records)) {
		return false
	}
	g.Kind, g.Records = Logfmt, matched
	g.doubtOthers(len(records))
	set := columnSet{g, map[string]*GuessedColumn{}}
	for _, p := range pairs {
		if c := set.add(p.key); c != nil {
			c.addText(p.value)
		}
	}
	return true
}
