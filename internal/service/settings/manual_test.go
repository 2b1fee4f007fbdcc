package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestManualGivesTheRealDefaults(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	stated := map[string]string{} // where the default is one plain value
	for _, row := range regexp.MustCompile("(?m)^\\| `(WEIR_\\w+)` \\| `([^`]*)` \\|.*\\|$").FindAllStringSubmatch(string(manual), -1) {
		stated[row[1]] = row[2]
	}
	unset, err := Load(map[string]string{}, Needs{})
	if err != nil {
		t.Fatal(err)
	}
	unset.HTTPAddr = DefaultHTTPAddr
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Settings]()) {
		name := field.Tag.Get("env")
		if text, found := stated[name]; found || field.Tag.Get("envDefault") != "" {
			if actual := fmt.Sprint(reflect.ValueOf(*unset).FieldByIndex(field.Index)); actual != text {
				t.Errorf("%s is %q by default, and %q in the manual", name, actual, text)
			}
		}
	}
}

func TestNoPageNamesAnUnknownVariable(t *testing.T) {
	pages, err := filepath.Glob("../../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal("no pages: ", err)
	}
	for _, page := range append(pages, "../../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range regexp.MustCompile(`WEIR_\w*`).FindAllString(string(text), -1) {
			// A name that ends in "_", as in WEIR_TLS_*, stands for a family.
			matches := func(known string) bool {
				return known == name || strings.HasSuffix(name, "_") && strings.HasPrefix(known, name)
			}
			if !strings.HasPrefix(name, "WEIR_TEST_") && !slices.ContainsFunc(Variables(), matches) {
				t.Errorf("%s names %s, which Weir does not read", page, name)
			}
		}
	}
}
