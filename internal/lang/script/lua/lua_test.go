package lua

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// run returns a script's results or its error. It runs it twice, as nothing may carry over.
func run(t *testing.T, source string) string {
	program, fault := Compile(source, "row")
	if fault != nil {
		return fault.Error()
	}
	machine := program.NewMachine()
	var outcomes [2]string
	for i := range outcomes {
		results, err := machine.Run(Value{})
		var texts []string
		for _, v := range results {
			texts = append(texts, v.String())
		}
		if outcomes[i] = strings.Join(texts, " | "); err != nil {
			outcomes[i] = err.Error()
		}
	}
	if outcomes[0] != outcomes[1] {
		t.Errorf("%s\ngave %s\nand then %s", source, outcomes[0], outcomes[1])
	}
	return outcomes[0]
}

// reference returns scripts, each followed by what the reference interpreter of Lua 5.4 gave for it.
func reference(t testing.TB) []string {
	text, err := os.ReadFile("testdata/reference.txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

func TestAgainstTheReference(t *testing.T) {
	for lines := reference(t); len(lines) > 0; lines = lines[2:] {
		if got := "=> " + run(t, lines[0]); got != lines[1] {
			t.Errorf("%s\ngot  %s\nwant %s", lines[0], got, lines[1])
		}
	}
}

func TestLimitsAndFaults(t *testing.T) {
	const steps, memory = "more than 5000000 steps", "more than 32 MiB"
	for source, want := range map[string]string{
		`return os, io, require, load, dofile, debug, print, math.random, _G`: "nil | nil | nil | nil | nil | nil | nil | nil | nil",
		`n = (n or 0) + 1 return n`: "1",
		`local s = "" for k in pairs{z = 1, a = 1, m = 1} do s = s .. k end return s`: "zam",
		`function(r) return 1 end`:           "1",
		`string.kept = 1 return 1`:           "a library cannot be changed",
		`for i = 1, math.huge do end return`: steps,
		`::again:: goto again return`:        steps,
		`for i = 1, math.huge do pcall(function() repeat until false end) end return`:      steps,
		`return ("a"):rep(40):find(("a?"):rep(40) .. ("a"):rep(40) .. "b")`:                steps,
		`local s = ("x"):rep(1e7) for i = 1, math.huge do s:find("y", 1, true) end return`: steps,
		`local s = "x" for i = 1, math.huge do s = s .. s end return`:                      memory,
		`return ("x"):rep(math.maxinteger)`:                                                memory,
		`local t = {} for i = 1, math.huge do t[#t + 1] = {} end return`:                   memory,
		`local s = ("x"):rep(1e4) return s:gsub(".", s)`:                                   memory,
		`local function f() return 1 + f() end return f()`:                                 "nested more than 200",
		`return table.unpack({}, 1, math.maxinteger)`:                                      "passed at once",
		`return math.maxinteger + 1`:                                                       "integer overflow",
		`return -math.mininteger`:                                                          "integer overflow",
		`return 3037000500 * 3037000500`:                                                   "integer overflow",
		`return 1 % 0`:                                                                     "division by zero",
		"local t = {}\nreturn t.a.b":                                                       "line 2: attempt to index a nil value (field 'a')",
		"local x = 1\nif x != 2 then return end":                                           "line 2: Lua writes",
		"if row then\nreturn row\n":                                                        `line 2: expected "end"`,
		`row.a = 1`:                                                                        "never returns",
		"return " + strings.Repeat("(", 5000):                                              "nested more than 200",
		"return 1" + strings.Repeat("+1", 5000):                                            "nested more than 200",
	} {
		if got := run(t, source); !strings.Contains(got, want) {
			t.Errorf("%.100s\ngot %s, want %s", source, got, want)
		}
	}
}

func TestALoopThatCannotEndFailsAtOnce(t *testing.T) {
	const endless = "line 1: this loop never ends: nothing in it changes its condition"
	for source, want := range map[string]string{
		`while true do end return`:                   endless,
		`repeat n = (n or 0) + 1 until false return`: endless,
		`function(r) local t = {x = "abc"} local i, n = 1, 0 while i <= #t.x do n = n + t.x:byte(i) end return n end`: endless,
		`local i, t = 1, {} while i < 3 do t[#t + 1] = i end return`:                                                  endless,
		`while false do end return 1`:                                                                "1",
		`repeat until true return 1`:                                                                 "1",
		`while true do error("first") end return`:                                                    "line 1: first",
		`i = 0 while i < 3 do i = i + 1 end return i`:                                                "3",
		`local t = {} local u = t while #t < 3 do u[#u + 1] = 1 end return #t`:                       "3",
		`local t, add = {}, table.insert while not t[3] do add(t, 1) end return #t`:                  "3",
		`local i = 0 local function f() i = i + 1 end while i < 3 do f() end return i`:               "3",
		`local i = 0 while i < 3 do ("x"):gsub(".", function() i = i + 1 end) end return i`:          "3",
		`local i = 0 local function f() i = i + 1 end while i < 3 do for _ in f do end end return i`: "3",
		`local f, n = ("abc"):gmatch("."), 0 while f() do n = n + 1 end return n`:                    "3",
		`local i = 0 repeat i = i + 1 local done = i == 3 until done return i`:                       "3",
		`local i = 0 while true do i = i + 1 if i == 3 then goto out end end ::out:: return i`:       "3",
		`local i = 0 pcall(function() while true do i = i + 1 assert(i < 3) end end) return i`:       "3",
	} {
		if got := run(t, source); got != want {
			t.Errorf("%s\ngot %s, want %s", source, got, want)
		}
	}
}

// FuzzRun checks that no script brings the process down.
func FuzzRun(f *testing.F) {
	for lines := reference(f); len(lines) > 0; lines = lines[2:] {
		f.Add(lines[0])
	}
	f.Fuzz(func(t *testing.T, source string) { run(t, source) })
}

func TestDamagedScriptsFailCleanly(t *testing.T) {
	random, lines := rand.New(rand.NewPCG(1, 0)), reference(t)
	edges := strings.Fields(`nil 0 -1 0.5 (0/0) math.maxinteger math.mininteger "" "%" "[" "(" "%1" "%b" "%f[" {} next end function`)
	for range 1500 {
		var words []string
		for _, token := range tokenize(lines[2*random.IntN(len(lines)/2)]) {
			if token.kind == constantToken && random.IntN(8) == 0 {
				token.text = edges[random.IntN(len(edges))]
			}
			words = append(words, token.text)
		}
		if random.IntN(3) == 0 {
			words = words[:random.IntN(len(words))]
		}
		run(t, strings.Join(words, " "))
	}
}
