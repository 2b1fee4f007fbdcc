package starter

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/lang/syntax"
)

const maxNameRunes = 50

var (
	wordStart  = regexp.MustCompile(`([\p{Ll}\d])(\p{Lu})`)
	separators = regexp.MustCompile(`[^\pL\p{Nd}]+`)
)

// Identifier makes "Unit Price (€)" and "unitPrice" a name that an expression takes without quotes.
func Identifier(text string) string {
	text = separators.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(text, "${1}_$2")), "_")
	name := []rune(strings.Trim(text, "_"))
	switch name = name[:min(len(name), maxNameRunes)]; {
	case len(name) == 0:
		return "field"
	case unicode.IsDigit(name[0]):
		return "n" + string(name)
	case syntax.IsQueryKeyword(string(name)):
		return string(name) + "_"
	}
	return string(name)
}

// names are those that are taken.
type names map[string]bool

func (taken names) claim(wanted string) string {
	name := wanted
	for i := 2; taken[name]; i++ {
		name = fmt.Sprint(wanted, "_", i)
	}
	taken[name] = true
	return name
}
