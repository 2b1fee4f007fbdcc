package yamltree

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// The parser's time grows with the square of a map's length and of the nesting, so these limits
// are applied to the tokens, before it runs.
const (
	// MaxBytes is the size of the largest file.
	MaxBytes = 512 << 10
	// MaxEntries is the length of the longest map or list.
	MaxEntries = 1000

	maxTokens   = 100_000
	maxDepth    = 16
	maxKeyBytes = 255
)

// lexed is a file's tokens, with their places.
type lexed struct {
	tokens token.Tokens
	spans  map[*token.Token]span
}

// lex finds each token's place by following its Origin through the text. The lexer's own columns
// are off after tabs and tags, before trailing spaces and in block scalars.
func lex(text string) lexed {
	l := lexed{tokens: lexer.Tokenize(text)}
	l.spans = make(map[*token.Token]span, len(l.tokens))
	at := 0
	for _, t := range l.tokens {
		s, started := span{at, at}, false
		for i := range len(t.Origin) {
			if isSpace(t.Origin[i]) {
				continue
			}
			skip := strings.IndexByte(text[at:], t.Origin[i])
			if skip < 0 {
				break
			}
			if !started {
				s.start, started = at+skip, true
			}
			at += skip + 1
			s.end = at
		}
		l.spans[t] = s
	}
	return l
}

// withinLimits reports the first token that is past a limit.
func (f *File) withinLimits(l lexed) bool {
	if len(l.tokens) > maxTokens {
		f.report(l.spans[l.tokens[maxTokens]].start, fmt.Sprintf("the file has more than %d keys, values and marks", maxTokens))
		return false
	}
	type block struct{ column, entries int }
	var open []block
	enter := func(column int) {
		for len(open) > 0 && open[len(open)-1].column > column {
			open = open[:len(open)-1]
		}
		if len(open) == 0 || open[len(open)-1].column < column {
			open = append(open, block{column: column})
		}
		open[len(open)-1].entries++
	}
	flow := 0
	for _, t := range l.tokens {
		flow += flowChange(t)
		isKey := t.NextType() == token.MappingValueType
		if flow == 0 && (isKey || t.Type == token.SequenceEntryType) {
			enter(t.Position.Column)
		}
		var message string
		switch {
		case isKey && len(t.Value) > maxKeyBytes:
			message = fmt.Sprintf("this key is longer than %d bytes", maxKeyBytes)
		case flow+len(open) > maxDepth:
			message = fmt.Sprintf("this is nested more than %d deep", maxDepth)
		case len(open) > 0 && open[len(open)-1].entries > 2*MaxEntries: // a list may share its map's column
			message = tooManyEntries()
		default:
			continue
		}
		f.report(l.spans[t].start, message)
		return false
	}
	return true
}

func tooManyEntries() string {
	return fmt.Sprintf("a map or list has at most %d entries", MaxEntries)
}

// flowChange is 1 for a token that opens {…} or […], and -1 for one that closes it.
func flowChange(t *token.Token) int {
	switch t.Type {
	case token.MappingStartType, token.SequenceStartType:
		return 1
	case token.MappingEndType, token.SequenceEndType:
		return -1
	default:
		return 0
	}
}
