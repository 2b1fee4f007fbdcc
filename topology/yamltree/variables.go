package yamltree

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

var variablePattern = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// A substitution is a part of a Value's Text that stands for something else in the file.
type substitution struct {
	at, length int
	written    string
}

// substitute replaces the variables in a scalar. It runs after parsing and never looks at what it
// has put in, so the environment cannot change the file's structure.
func (b *builder) substitute(v *Value) {
	var text strings.Builder
	var made []substitution
	valid, rest := true, v.Text
	for {
		before, _, found := strings.Cut(rest, "${")
		if !found {
			break
		}
		written, value, ok := "$${", "${", true
		if strings.HasSuffix(before, "$") {
			before = before[:len(before)-1]
		} else {
			written, value, ok = b.variable(v, len(v.Text)-len(rest)+len(before))
		}
		if written == "" || !b.spend(v, len(value)) {
			v.Kind = Invalid
			return
		}
		valid = valid && ok
		text.WriteString(before)
		made = append(made, substitution{text.Len(), len(value), written})
		text.WriteString(value)
		rest = rest[len(before)+len(written):]
	}
	v.Text, v.variables = text.String()+rest, made
	if !valid {
		v.Kind = Invalid
	}
}

// variable resolves the ${…} at an offset of v.Text. written is empty if it is malformed.
func (b *builder) variable(v *Value, offset int) (written, value string, ok bool) {
	match := variablePattern.FindStringSubmatch(v.Text[offset:])
	if match == nil || strings.Contains(match[2], "${") {
		b.file.ErrorWithin(v, offset, "a variable is written ${NAME} or ${NAME:-default}; for a literal ${, write $${")
		return "", "", false
	}
	written, name := match[0], match[1]
	fallback, hasDefault := strings.CutPrefix(match[2], ":-")
	value, isSet := b.lookupEnv(name)
	switch {
	case value == "" && hasDefault:
		return written, fallback, true
	case !isSet:
		b.file.ErrorWithin(v, offset, "the environment variable "+name+" is not set, and has no default")
		return written, "", false
	case !utf8.ValidString(value):
		b.file.ErrorWithin(v, offset, "the environment variable "+name+" is not valid UTF-8")
		return written, "", false
	}
	return written, value, true
}

// unsubstitute returns text as it was written, and where offset falls in that.
func unsubstitute(text string, offset int, made []substitution) (string, int) {
	var written strings.Builder
	moved, done := offset, 0
	for _, s := range made {
		written.WriteString(text[done:s.at])
		done = s.at + s.length
		switch {
		case offset >= done:
			moved = written.Len() + len(s.written) + offset - done
		case offset >= s.at:
			moved = written.Len()
		}
		written.WriteString(s.written)
	}
	return written.String() + text[done:], moved
}

// leastSecret is the length of the shortest value that is concealed. A shorter one would be found in any text.
const leastSecret = 4

// Conceal keeps what the environment has put into a value, or below it, out of the file's messages, and returns it.
func (f *File) Conceal(v *Value) (secrets []string) {
	if v == nil {
		return nil
	}
	for _, s := range v.variables {
		given := strings.TrimSpace(v.Text[s.at : s.at+s.length])
		if len(given) >= leastSecret && !strings.HasSuffix(s.written, ":-"+given+"}") {
			secrets, f.concealed = append(secrets, given), append(f.concealed, given, s.written)
		}
	}
	for _, e := range v.Entries {
		secrets = append(secrets, f.Conceal(e.Value)...)
	}
	return secrets
}
