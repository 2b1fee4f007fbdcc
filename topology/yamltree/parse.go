package yamltree

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxWeight   = 4 << 20 // of the whole tree, with aliases and variables written out
	valueWeight = 16      // of a value, besides its text
)

var tabIndent = regexp.MustCompile(`(?m)^ *\t`)

// Parse reads one YAML document. What is wrong with it is in the File's Err, and Invalid in the tree.
func Parse(name string, text []byte, lookupEnv func(string) (string, bool)) (*File, *Value) {
	f := &File{name: name, problems: map[problem]struct{}{}, repairs: map[span]string{}}
	f.text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(text), "\ufeff"))
	invalid := &Value{Kind: Invalid}
	if len(text) > MaxBytes {
		f.report(0, fmt.Sprintf("the file is larger than %d KiB", MaxBytes>>10))
		return f, invalid
	}
	if !utf8.ValidString(f.text) {
		f.report(strings.IndexRune(f.text, utf8.RuneError), "the file is not valid UTF-8")
		return f, invalid
	}
	// The lexer does not fold a block's last line unless a line break follows it.
	addedBreak := strings.TrimSpace(f.text[strings.LastIndexByte(f.text, '\n')+1:]) != ""
	if addedBreak {
		f.text += "\n"
	}
	l, ok := f.lexUncut()
	if !ok {
		return f, invalid
	}
	// Duplicate keys are left to the builder, which goes on after the first.
	tree, err := parser.Parse(l.tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		offset, message := 0, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok {
			offset, message = l.spans[syntax.GetToken()].start, syntax.GetMessage()
		}
		// The parser puts a tab's fault on the line before.
		if tab := tabIndent.FindStringIndex(f.text[offset:]); tab != nil && strings.Contains(message, "\t") {
			offset, message = offset+tab[1]-1, "this line is indented with a tab; use spaces"
		}
		f.report(offset, "invalid YAML: "+message)
		return f, invalid
	}
	b := builder{file: f, spans: l.spans, lookupEnv: lookupEnv, anchors: map[string]*Value{}, addedBreak: addedBreak}
	root := b.document(tree)
	if b.spent > maxWeight {
		return f, invalid
	}
	return f, root
}

// A builder turns the parser's nodes into Values.
type builder struct {
	file      *File
	spans     map[*token.Token]span
	lookupEnv func(string) (string, bool)
	anchors   map[string]*Value
	spent     int

	addedBreak bool // at the file's end, where it is no part of a block
}

func (b *builder) document(tree *ast.File) *Value {
	var root *Value
	for _, document := range tree.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			b.file.report(b.spanOf(document.Body).start, "a second YAML document starts here, but a file holds one job")
			break
		}
		root = b.value(document.Body)
	}
	if root == nil {
		return &Value{}
	}
	return root
}

// spend counts weight that is added at v against the whole tree's limit.
func (b *builder) spend(v *Value, weight int) bool {
	if b.spent > maxWeight {
		return false
	}
	b.spent += weight
	if b.spent > maxWeight {
		b.file.Errorf(v, "aliases and variables expand the file beyond %d MiB", maxWeight>>20)
	}
	return b.spent <= maxWeight
}

func (b *builder) spanOf(node ast.Node) span {
	if block, ok := node.(*ast.MappingNode); ok && !block.IsFlowStyle && len(block.Values) > 0 {
		node = block.Values[0].Key
	}
	return b.spans[node.GetToken()]
}

func (b *builder) value(node ast.Node) *Value {
	v, spentBefore := &Value{span: b.spanOf(node)}, b.spent
	switch node := node.(type) {
	case *ast.AnchorNode:
		v = b.value(node.Value)
		b.anchors[node.Name.GetToken().Value] = v // only now, so that nothing can hold itself
		return v
	case *ast.AliasNode:
		name := node.Value.GetToken().Value
		anchor, ok := b.anchors[name]
		if ok && b.spend(v, anchor.weight) {
			return anchor
		}
		if !ok {
			b.file.Errorf(v, "no anchor &%s is complete before this alias", name)
		}
		v.Kind = Invalid
	case *ast.TagNode:
		b.file.Errorf(v, "a value that starts with ! needs quotes; YAML tags are not used here")
		v.Kind = Invalid
	case *ast.SequenceNode:
		v.Kind = List
		for _, item := range node.Values {
			v.Items = append(v.Items, b.valueAfter(item, v.span))
		}
	case *ast.MappingNode:
		b.fillMap(v, node.Values)
	case *ast.MappingValueNode:
		b.fillMap(v, []*ast.MappingValueNode{node})
	default:
		b.fillScalar(v, node)
		b.substitute(v)
	}
	if len(v.Items)+len(v.Entries) > MaxEntries {
		b.file.report(v.start, tooManyEntries())
		v.Kind, v.Items, v.Entries = Invalid, nil, nil
	}
	b.spend(v, valueWeight+v.textLength())
	v.weight = b.spent - spentBefore
	return v
}

// textLength leaves out what variables brought, which was spent as it came.
func (v *Value) textLength() int {
	length := len(v.Text)
	for _, s := range v.variables {
		length -= s.length
	}
	return length
}

// valueAfter places a value that is not written at all at its key or list.
func (b *builder) valueAfter(node ast.Node, owner span) *Value {
	v := b.value(node)
	if v.Kind == Empty {
		v.span = owner
	}
	return v
}

func (b *builder) fillScalar(v *Value, node ast.Node) {
	t := node.GetToken()
	if _, isWritten := b.spans[t]; !isWritten {
		return // the parser made up a null
	}
	v.Kind, v.Quote = Scalar, quoteOf(t)
	written := b.file.text[v.start:v.end]
	switch block, isBlock := node.(*ast.LiteralNode); {
	case isBlock:
		v.Text = block.Value.Value
		if s := b.spans[block.Value.Token]; s.end > s.start {
			v.span = s
		}
		if b.addedBreak && strings.TrimSpace(b.file.text[v.end:]) == "" {
			v.Text = strings.TrimSuffix(v.Text, "\n")
		}
	case v.Quote != 0:
		v.Text = t.Value
	default:
		v.Text = fold(written) // the lexer's own value lacks the tabs
	}
}

// comment is what the lexer leaves in a plain scalar if one of its lines starts with a dash.
var comment = regexp.MustCompile(`\s+#.*`)

// fold joins the lines of a plain scalar.
func fold(written string) string {
	written = comment.ReplaceAllString(written, "")
	var text strings.Builder
	separator := ""
	for line := range strings.Lines(written) {
		if line = strings.Trim(line, " \t\n"); line == "" {
			text.WriteByte('\n')
			separator = ""
		} else {
			text.WriteString(separator + line)
			separator = " "
		}
	}
	return text.String()
}

// fillMap puts merged entries where the << stands, since the order of fields and columns matters.
// A key of the map itself takes the place of a merged one.
func (b *builder) fillMap(v *Value, pairs []*ast.MappingValueNode) {
	v.Kind = Map
	places, own := map[string]int{}, map[string]*Value{}
	add := func(e Entry, replace bool) {
		if place, taken := places[e.Key.Text]; !taken {
			places[e.Key.Text] = len(v.Entries)
			v.Entries = append(v.Entries, e)
		} else if replace {
			v.Entries[place] = e
		}
	}
	for _, pair := range pairs {
		key := &Value{span: b.spanOf(pair.Key)}
		value := b.valueAfter(pair.Value, key.span)
		switch pair.Key.(type) {
		case *ast.MergeKeyNode:
			for _, e := range b.merged(v, key, value) {
				add(e, false)
			}
			continue
		case *ast.AnchorNode, *ast.AliasNode, *ast.TagNode, *ast.MappingKeyNode:
			b.file.Errorf(key, "a key must be plain or quoted text")
			continue
		}
		b.fillScalar(key, pair.Key)
		b.spend(key, len(key.Text))
		if first, ok := own[key.Text]; ok {
			b.file.Errorf(key, "duplicate key %q; the first is on line %d", key.Text, b.file.Line(first))
			continue
		}
		own[key.Text] = key
		add(Entry{key, value}, true)
	}
}

// merged returns the entries that a << brings to a map.
func (b *builder) merged(into, key, value *Value) []Entry {
	parts := []*Value{value}
	if value.Kind == List {
		parts = value.Items
	}
	var entries []Entry
	for _, part := range parts {
		if part.Kind != Map {
			into.Kind = Invalid // what it lacks is not its own fault
			if part.Kind != Invalid {
				b.file.Errorf(key, "<< merges a map or a list of maps, not %s", part.Kind)
			}
		}
		entries = append(entries, part.Entries...)
	}
	return entries
}
