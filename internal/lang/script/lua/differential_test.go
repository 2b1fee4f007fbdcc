package lua

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

var (
	seed    = flag.Uint64("lua.seed", 1, "of the scripts that are compared with lua5.4")
	scripts = flag.Int("lua.scripts", 4000, "how many calls are compared with lua5.4")
)

// driver runs each line of its input, and prints its results as describe does.
const driver = `
local function show(ok, ...)
  if not ok then return "error" end
  local texts = {}
  for i = 1, select("#", ...) do
    local v = select(i, ...)
    if type(v) == "string" then texts[i] = '"' .. v:gsub("[^!-~]", function(c) return ("\\%d"):format(c:byte()) end)
    elseif v ~= v then texts[i] = "NaN"
    elseif math.type(v) == "float" then texts[i] = ("%.16e"):format(v)
    else texts[i] = tostring(v):gsub(":.*", "") end
  end
  return table.concat(texts, " ")
end
for line in io.lines() do
  local script = load(line)
  print(script and show(pcall(script)) or "syntax")
end`

// describe is false where Weir departs from Lua on purpose: at a limit, or when an integer overflows.
func describe(source string) (string, bool) {
	program, fault := Compile(source, "row")
	if fault != nil {
		return "syntax", true
	}
	results, err := program.NewMachine().Run(Value{})
	if fault, failed := err.(*Error); failed {
		return "error", !fault.isLimit && !strings.Contains(fault.Message, "integer overflow")
	}
	texts := make([]string, len(results))
	for i, v := range results {
		switch x := v.Float(); {
		case v.Kind == StringKind:
			text := []byte{'"'}
			for _, c := range []byte(v.Text) {
				if c > ' ' && c <= '~' {
					text = append(text, c)
				} else {
					text = fmt.Appendf(text, `\%d`, c)
				}
			}
			texts[i] = string(text)
		case v.Kind == FloatKind && !math.IsInf(x, 0):
			texts[i] = fmt.Sprintf("%.16e", x)
		default:
			texts[i] = v.String()
		}
	}
	return strings.Join(texts, " "), true
}

func compareWithLua(t *testing.T, prelude, template string, count int, agree func(got, want string) bool) {
	path, err := exec.LookPath("lua5.4")
	if err != nil {
		t.Skip("lua5.4 is not installed")
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	var sources, results []string
	for range count {
		source := prelude + expand(random, template, 0)
		// Releases of Lua 5.4 differ in whether utf8.codes passes over a stray continuation byte.
		stray := strings.Contains(source, "utf8.codes") && strings.Contains(source, `\x80`)
		if result, comparable := describe(source); comparable && !stray {
			sources, results = append(sources, source), append(results, result)
		}
	}
	lua := exec.CommandContext(t.Context(), path, "-E", "-e", driver)
	lua.Stdin = strings.NewReader(strings.Join(sources, "\n") + "\n")
	out, err := lua.Output()
	wanted := strings.Split(string(out), "\n")
	if err != nil || len(wanted) != len(sources)+1 {
		t.Fatalf("%d results for %d scripts, error %v", len(wanted)-1, len(sources), err)
	}
	// In text, C shows the sign of a NaN, which depends on the processor.
	unsigned := strings.NewReplacer("-nan", "nan", "-NAN", "NAN")
	worked, differences := 0, 0
	for i, got := range results {
		if got != "error" && got != "syntax" {
			worked++
		}
		if want := unsigned.Replace(wanted[i]); got != want && !agree(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", sources[i][len(prelude):], got, want)
			if differences++; differences == 40 {
				t.FailNow()
			}
		}
	}
	if worked < count/2 {
		t.Errorf("only %d of %d scripts gave a result", worked, count)
	}
}

func never(string, string) bool { return false }

func TestLibrariesAgainstLua(t *testing.T) {
	compareWithLua(t, callPrelude, "<call>", *scripts, never)
}

func TestProgramsAgainstLua(t *testing.T) {
	compareWithLua(t, programPrelude, "<block> <block> <block> return a, b, c, g, t[1], t.x, log, f(0)", *scripts/10, never)
}

// C libraries differ among themselves in the last digit of these functions.
func TestRoundedFunctionsAgainstLua(t *testing.T) {
	compareWithLua(t, "return ", "<rounded>", *scripts/5, func(got, want string) bool {
		x, errGot := strconv.ParseFloat(got, 64)
		y, errWant := strconv.ParseFloat(want, 64)
		return errGot == nil && errWant == nil && math.Abs(x-y) <= max(2e-15*math.Abs(y), math.SmallestNonzeroFloat64)
	})
}
