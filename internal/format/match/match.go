// Package match finds a regular expression's groups in lines of ASCII, several times faster than package regexp.
//
// It backtracks, trying the choices in the order that RE2 prefers them, so a match is the one that regexp finds.
// Patterns for log lines hardly ever need a second try. Where one needs many, or the line is not ASCII, it gives
// up and regexp has the last word, so the time stays linear.
package match

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
)

const (
	stepsPerByte = 8
	maxDepth     = 1000
	maxNodes     = 10_000
)

// A Pattern is read-only, and shared by all workers.
type Pattern struct {
	*regexp.Regexp
	start *node // nil if only regexp can run it
}

type kind uint8

const (
	accept kind = iota
	literal
	run    // of bytes in a class
	choice // next, or else other
	save
	assert
)

type node struct {
	kind        kind
	next, other *node
	text        string
	class       *[256]bool
	least, most int // of a run; most is -1 without a limit
	lazy        bool
	slot        int
	empty       syntax.EmptyOp
}

// Compile reads a pattern as regexp.Compile does.
func Compile(pattern string) (*Pattern, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	c, p := compiler{}, &Pattern{Regexp: re}
	if start := c.compile(tree, &node{}); !c.failed {
		p.start = start
	}
	return p, nil
}

type compiler struct {
	nodes  int
	failed bool
}

var assertions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpBeginLine: syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine,
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

// compile returns the node that matches re and then goes on to next.
func (c *compiler) compile(re *syntax.Regexp, next *node) *node {
	if c.nodes++; c.nodes > maxNodes {
		c.failed = true
		return next
	}
	if re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase == 0 {
		return &node{kind: literal, text: string(re.Rune), next: next}
	}
	if class := classOf(re); class != nil {
		return &node{kind: run, class: class, least: 1, most: 1, next: next}
	}
	switch re.Op {
	case syntax.OpEmptyMatch:
	case syntax.OpLiteral:
		for i := len(re.Rune) - 1; i >= 0; i-- {
			next = c.compile(&syntax.Regexp{Op: re.Op, Flags: re.Flags, Rune: re.Rune[i : i+1]}, next)
		}
	case syntax.OpConcat:
		for i := len(re.Sub) - 1; i >= 0; i-- {
			next = c.compile(re.Sub[i], next)
		}
	case syntax.OpCapture:
		end := &node{kind: save, slot: 2*re.Cap + 1, next: next}
		return &node{kind: save, slot: 2 * re.Cap, next: c.compile(re.Sub[0], end)}
	case syntax.OpAlternate:
		rest := c.compile(re.Sub[len(re.Sub)-1], next)
		for i := len(re.Sub) - 2; i >= 0; i-- {
			rest = &node{kind: choice, next: c.compile(re.Sub[i], next), other: rest}
		}
		return rest
	case syntax.OpQuest:
		return c.repeat(re, 0, 1, next)
	case syntax.OpStar:
		return c.repeat(re, 0, -1, next)
	case syntax.OpPlus:
		return c.repeat(re, 1, -1, next)
	case syntax.OpRepeat:
		return c.repeat(re, re.Min, re.Max, next)
	default:
		empty, ok := assertions[re.Op]
		c.failed = c.failed || !ok
		return &node{kind: assert, empty: empty, next: next}
	}
	return next
}

func (c *compiler) repeat(re *syntax.Regexp, least, most int, next *node) *node {
	body, lazy := re.Sub[0], re.Flags&syntax.NonGreedy != 0
	if class := classOf(body); class != nil {
		return &node{kind: run, class: class, least: least, most: most, lazy: lazy, next: next}
	}
	// RE2 has rules of its own for repeating nothing.
	c.failed = c.failed || most != 1 && mayBeEmpty(body)
	either := func(more *node) node {
		if lazy {
			return node{kind: choice, next: next, other: more}
		}
		return node{kind: choice, next: more, other: next}
	}
	rest := next
	if most < 0 {
		rest = new(node)
		*rest = either(c.compile(body, rest))
	}
	for range most - least {
		rest = new(either(c.compile(body, rest)))
	}
	for range least {
		rest = c.compile(body, rest)
	}
	return rest
}

func mayBeEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if !mayBeEmpty(sub) {
				return false
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			if mayBeEmpty(sub) {
				return true
			}
		}
		return false
	case syntax.OpRepeat:
		return re.Min == 0 || mayBeEmpty(re.Sub[0])
	}
	return true
}

// classOf returns the ASCII that an expression takes, or nil unless it takes exactly one character.
func classOf(re *syntax.Regexp) *[256]bool {
	var has func(rune) bool
	switch {
	case re.Op == syntax.OpAnyChar:
		has = func(rune) bool { return true }
	case re.Op == syntax.OpAnyCharNotNL:
		has = func(r rune) bool { return r != '\n' }
	case re.Op == syntax.OpLiteral && len(re.Rune) == 1:
		has = func(r rune) bool {
			return r == re.Rune[0] || re.Flags&syntax.FoldCase != 0 && strings.EqualFold(string(r), string(re.Rune))
		}
	case re.Op == syntax.OpCharClass:
		has = func(r rune) bool {
			for i := 0; i < len(re.Rune); i += 2 {
				if re.Rune[i] <= r && r <= re.Rune[i+1] {
					return true
				}
			}
			return false
		}
	default:
		return nil
	}
	class := new([256]bool)
	for r := range rune(unicode.MaxASCII + 1) {
		class[r] = has(r)
	}
	return class
}
