package settings

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/suggest"
)

const namespace = "WEIR_"

// serviceLink matches what Kubernetes sets for a service whose name starts with "weir".
var serviceLink = regexp.MustCompile(`_SERVICE_(HOST|PORT\w*)=|_PORT_\d+_(TCP|UDP)\w*=|_PORT=(tcp|udp)://`)

// Variables lists every variable that Weir reads.
func Variables() []string {
	var names []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Settings]()) {
		if name := field.Tag.Get("env"); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// A Stray is a WEIR_* variable that Weir does not read.
type Stray struct {
	Name  string
	Meant string // empty if no variable is close
}

// Strays returns the environment's unknown WEIR_* variables, sorted.
func Strays(environment map[string]string) []Stray {
	// The shared beginning would make every name look close to every other.
	var known []string
	for _, name := range Variables() {
		known = append(known, strings.TrimPrefix(name, namespace))
	}
	var strays []Stray
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		rest, ours := strings.CutPrefix(name, namespace)
		if !ours || slices.Contains(known, rest) || strings.HasPrefix(rest, "TEST_") ||
			serviceLink.MatchString(name+"="+environment[name]) {
			continue
		}
		stray := Stray{Name: name}
		if meant, ok := suggest.Closest(rest, known); ok {
			stray.Meant = namespace + meant
		} else if i := slices.IndexFunc(known, func(k string) bool { return rest != "" && strings.HasPrefix(k, rest) }); i >= 0 {
			stray.Meant = namespace + known[i]
		}
		strays = append(strays, stray)
	}
	return strays
}
