package yamltree

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

const (
	maxProblemsShown = 50
	maxMessageRunes  = 400
	excerptRunes     = 100 // shown on each side of the caret
)

// A File is the text that a tree was read from, and the problems found in it so far.
type File struct {
	name, text string
	problems   map[problem]struct{} // a set, since aliases bring one fault up many times
	repairs    map[span]string      // what should have been written there
	concealed  []string             // pairs of a variable's value and its name, which messages have in its place
}

type problem struct {
	offset   int
	message  string
	repaired bool // its line is shown again, written correctly
}

// Errorf reports a problem with a value.
func (f *File) Errorf(v *Value, format string, args ...any) {
	f.report(v.start, fmt.Sprintf(format, args...))
}

// ErrorWithin reports a problem at an offset of a scalar's Text.
func (f *File) ErrorWithin(v *Value, offset int, message string) {
	f.report(v.place(f.text, offset), message)
}

// ErrorWithRepair reports a problem with a scalar, and shows its line as it should be to mean text.
func (f *File) ErrorWithRepair(v *Value, message, text string) {
	if len(v.variables) > 0 || strings.Contains(f.text[v.start:v.end], "\n") {
		f.report(v.start, message)
		return
	}
	f.reportRepair(v.span, message, text)
}

// Line returns the number of the line on which v starts.
func (f *File) Line(v *Value) int { return f.lineNumber(v.start) }

// Beside resolves a path that is relative to the file.
func (f *File) Beside(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.name), path)
}

// Err lists the problems in the file's order. It is nil if there are none.
func (f *File) Err() error {
	if len(f.problems) == 0 {
		return nil
	}
	problems := slices.SortedFunc(maps.Keys(f.problems), func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.message, b.message))
	})
	var parts []string
	for _, p := range problems[:min(len(problems), maxProblemsShown)] {
		parts = append(parts, f.describe(p))
	}
	if more := len(problems) - maxProblemsShown; more > 0 {
		parts = append(parts, fmt.Sprintf("%s: and %d more", f.name, more))
	}
	return errors.New(strings.Join(parts, "\n"))
}

func (f *File) report(offset int, message string) {
	f.problems[problem{offset: offset, message: message}] = struct{}{}
}

func (f *File) reportRepair(s span, message, text string) {
	f.problems[problem{offset: s.start, message: message, repaired: true}] = struct{}{}
	if strings.ContainsAny(text, `"\`) {
		f.repairs[s] = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	} else {
		f.repairs[s] = `"` + text + `"`
	}
}

func (f *File) describe(p problem) string {
	line, number := f.lineAround(p.offset), strconv.Itoa(f.lineNumber(p.offset))
	before, after := f.text[line.start:p.offset], f.text[p.offset:line.end]
	column := utf8.RuneCountInString(before) + 1
	if runes := []rune(before); len(runes) > excerptRunes {
		before = "…" + string(runes[len(runes)-excerptRunes:])
	}
	before = printable(before)
	margin, message := strings.Repeat(" ", len(number)), strings.NewReplacer(f.concealed...).Replace(p.message)

	text := fmt.Sprintf("%s:%s:%d: %s\n", f.name, number, column, printable(clip(message, maxMessageRunes)))
	text += strings.TrimRight(fmt.Sprintf("  %s | %s%s", number, before, printable(clip(after, excerptRunes))), " ")
	text += fmt.Sprintf("\n  %s | %s^", margin, strings.Repeat(" ", cells(before)))
	if p.repaired {
		text += fmt.Sprintf("\n  write it as:\n  %s | %s", number, printable(clip(f.repairedLine(line), maxMessageRunes)))
	}
	return text
}

// repairedLine makes all of a line's repairs, so that it can be copied as it is shown.
func (f *File) repairedLine(line span) string {
	var text strings.Builder
	done := line.start
	for _, s := range slices.SortedFunc(maps.Keys(f.repairs), func(a, b span) int { return a.start - b.start }) {
		if s.start >= done && s.end <= line.end {
			text.WriteString(f.text[done:s.start] + f.repairs[s])
			done = s.end
		}
	}
	return text.String() + f.text[done:line.end]
}

func (f *File) lineNumber(offset int) int { return strings.Count(f.text[:offset], "\n") + 1 }

func (f *File) lineAround(offset int) span {
	rest, _, _ := strings.Cut(f.text[offset:], "\n")
	return span{strings.LastIndexByte(f.text[:offset], '\n') + 1, offset + len(rest)}
}

func clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return text
}

// printable keeps the file's control characters from reaching a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// cells returns the width of text on a terminal.
func cells(text string) int {
	n := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}

// LineWithin returns the number of the line of an offset of a scalar's Text.
func (f *File) LineWithin(v *Value, offset int) int { return f.lineNumber(v.place(f.text, offset)) }

// ErrorAt describes a problem in a text that is no YAML, as those of a File are described.
func ErrorAt(name, text string, offset int, message string) error {
	f := File{name: name, text: text}
	return errors.New(f.describe(problem{offset: min(offset, len(text)), message: message}))
}
