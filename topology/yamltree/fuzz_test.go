package yamltree

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var knownDifferences = regexp.MustCompile(strings.Join([]string{
	`\$|<<`,                             // variables and merges are resolved only here
	`[\x{85}\x{2028}\x{2029}]|[&*]\S*:`, // the library follows YAML 1.1 on line breaks and anchors
	`(?s:[{\[].*:\S)`,                   // {a:b} is a key and a value here
	`(?m:^\s*[:|>?])`,                   // a block may be a key here
	`(?sm:[|>].*[ \t]$)`,                // a block may lose its last spaces here
}, "|"))

// A file that both this package and another parser take has the same tree in both.
func FuzzTreeAgreesWithLibrary(f *testing.F) {
	f.Add("a: {b: c d, e: [f, \"\\x41\\\"\", 'g''h']} # i\nj: &k\n  - l: |-\n      m\n  - n\n    o\np: *k\n")
	f.Add("name: x\ncolumns:\n  n: count(*) filter (where a <> 'b')\n  m: >\n    a +\n    b\nby: [a, b]\nto:\n")
	f.Add("a: >\n  b\n  c")
	f.Add("a: |\n  b\n  c")
	f.Add("a: |\n  b\n# c")
	f.Add("a: b\n  c # note\nd: e\n  - f # note\ng: h\n")
	f.Fuzz(func(t *testing.T, text string) {
		file, root := Parse("f", []byte(text), noVariables)
		var document yaml.Node
		if file.Err() != nil || root == nil || root.Kind != Map || knownDifferences.MatchString(text) ||
			yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
			return
		}
		if got, want := describe(root), describeNode(document.Content[0], 0); got != want {
			t.Fatalf("%q:\n got %s\nwant %s", text, got, want)
		}
	})
}

func describe(v *Value) string {
	var parts []string
	for _, item := range v.Items {
		parts = append(parts, describe(item))
	}
	for _, entry := range v.Entries {
		parts = append(parts, describe(entry.Key), describe(entry.Value))
	}
	return fmt.Sprintf("%q%s", v.Text, parts)
}

func describeNode(n *yaml.Node, depth int) string {
	if n.Alias != nil && depth < 50 {
		return describeNode(n.Alias, depth+1)
	}
	var parts []string
	for _, part := range n.Content {
		parts = append(parts, describeNode(part, depth+1))
	}
	return fmt.Sprintf("%q%s", n.Value, parts)
}
