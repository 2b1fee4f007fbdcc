package topology

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/lang/suggest"
	"github.com/weir/weir/topology/yamltree"
)

// A value is nil for a key that is absent. The readers in this file fail on that without a message.
type value = yamltree.Value

// keys lists what a map may hold, separated by spaces.
type keys struct{ known string }

// An object is a map with fixed keys.
type object struct {
	what  string // as messages call it
	at    *value
	valid bool

	values       map[string]*value
	hasStrayKeys bool // one was reported, and may be why another is missing
}

func (o object) get(key string) *value { return o.values[key] }

// object reads v as a map with fixed keys. A missing key is reported at owner.
func (l *loader) object(v, owner *value, what string, k keys) object {
	o := object{what: what, at: owner, valid: l.is(v, yamltree.Map, what), values: map[string]*value{}}
	if !o.valid {
		return o
	}
	known := strings.Fields(k.known)
	for _, e := range v.Entries {
		name := e.Key.Text
		if slices.Contains(known, name) {
			o.values[name] = e.Value
			continue
		}
		o.hasStrayKeys = true
		hint := advice(name, known)
		if slices.Contains([]string{"broker", "brokers", "bootstrap_servers", "bootstrap.servers", "kafka"}, name) {
			hint = "; the brokers are set by WEIR_BROKERS"
		}
		l.Errorf(e.Key, "unknown key %q in %s%s", name, what, hint)
		if meant, ok := suggest.Closest(name, known); ok && o.values[meant] == nil {
			o.values[meant] = e.Value
		}
	}
	return o
}

func (l *loader) required(o object, key string) *value {
	if o.get(key) == nil && o.valid && !o.hasStrayKeys {
		l.Errorf(o.at, "%s needs %q", o.what, key)
	}
	return o.get(key)
}

// is checks a value's shape.
func (l *loader) is(v *value, want yamltree.Kind, what string) bool {
	switch {
	case v == nil || v.Kind == yamltree.Invalid:
	case v.Kind == want:
		return true
	case v.Kind == yamltree.Empty:
		l.Errorf(v, "%s is empty", what)
	default:
		l.Errorf(v, "%s must be %s, not %s", what, want, v.Kind)
	}
	return false
}

// isFilled checks that a value is a map or list with something in it.
func (l *loader) isFilled(v *value, want yamltree.Kind, what string) bool {
	if !l.is(v, want, what) {
		return false
	}
	if len(v.Items)+len(v.Entries) == 0 {
		l.Errorf(v, "%s is empty", what)
		return false
	}
	return true
}

// text reads a scalar that is not empty.
func (l *loader) text(v *value, what string) (string, bool) {
	if !l.is(v, yamltree.Scalar, what) {
		return "", false
	}
	if v.Text == "" {
		l.Errorf(v, "%s is empty", what)
	}
	return v.Text, v.Text != ""
}

// choice reads one of a few words.
func (l *loader) choice(v *value, what string, k keys) (string, bool) {
	word, ok := l.text(v, what)
	known := strings.Fields(k.known)
	switch {
	case !ok:
	case slices.Contains(known, word):
		return word, true
	default:
		l.Errorf(v, "unknown %s %q%s", what, word, advice(word, known))
	}
	return "", false
}

// count reads a whole number from 1.
func (l *loader) count(v *value, what string, byDefault, most int) int {
	text, ok := l.text(v, what)
	if !ok {
		return byDefault
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		l.Errorf(v, "%s must be a whole number from 1 to %d, not %q", what, most, text)
		return byDefault
	}
	return n
}

// quoted names a thing in a message.
func quoted(kind, name string) string { return fmt.Sprintf("%s %q", kind, name) }

// advice ends a message about an unknown word with the one meant, or else the choices.
func advice(word string, known []string) string {
	const maxListed = 32
	switch meant, ok := suggest.Closest(word, known); {
	case ok:
		return fmt.Sprintf("; did you mean %q?", meant)
	case len(known) == 0 || len(known) > maxListed:
		return ""
	default:
		return "; choose from " + strings.Join(known, ", ")
	}
}
