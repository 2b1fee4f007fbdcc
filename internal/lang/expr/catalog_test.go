package expr

import (
	"os"
	"strings"
	"testing"
)

func TestManualListsEveryFunction(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	var entries []string
	for name, fn := range functions() {
		entries = append(entries, "`"+name+"("+fn.parameters+")`")
	}
	for name, fn := range aggregateFunctions() {
		entries = append(entries, "`"+name+"("+fn.parameters+")`")
	}
	for _, entry := range entries {
		if !strings.Contains(string(manual), entry) {
			t.Errorf("the manual lacks %s", entry)
		}
	}
}

// Every function takes any number of arguments that its parameters allow, of any type, without a panic.
func TestFunctionsTakeOrRefuseAnyArguments(t *testing.T) {
	samples := []string{"null", "true", "1", "1.5", "'a'", "epoch_ms(0)", "[1]", "1::decimal(2)"}
	for name, fn := range functions() {
		calls, accepted := []string{""}, false
		for count := 1; count <= 4; count++ {
			var longer []string
			for _, args := range calls {
				for _, sample := range samples {
					longer = append(longer, args+","+sample)
				}
			}
			if calls = longer; !takes(fn.parameters, count) || count > 2 && strings.HasSuffix(fn.parameters, "…") {
				continue
			}
			for _, args := range calls {
				e, errs := Compile(name+"("+args[1:]+")", Scope{})
				if (e == nil) == (len(errs) == 0) {
					t.Errorf("%s(%s) gave %v and %v", name, args[1:], e, errs)
				}
				accepted = accepted || e != nil
			}
		}
		if !accepted {
			t.Errorf("%s takes nothing", name)
		}
	}
}
