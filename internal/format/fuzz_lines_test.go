package format

import (
	"log/slog"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// outcomeOf decodes one line, and returns what became of it.
func outcomeOf(s *Spec, line string) string { return outcomes(s, s.Decoder(), batchOf(line))[0] }

// What log/slog writes is read back, and any other line is read or rejected.
func FuzzLogfmt(f *testing.F) {
	f.Add("plain", `say "hi" \ é`+"\n\x00\u2028😀")
	f.Add(`a=b c="\ud83d`, "")
	s := mustCompile(f, source(Logfmt, "a:string", "b:string"))
	f.Fuzz(func(t *testing.T, a, b string) {
		outcomeOf(s, a)
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		var line strings.Builder
		slog.New(slog.NewTextHandler(&line, nil)).Info(b, "a", a, "b", b)
		if got := outcomeOf(s, line.String()); got != a+"|"+b {
			t.Fatalf("%q gave %q", &line, got)
		}
	})
}

// A line that fits the RFC's grammar, written here as a pattern, has that pattern's parts.
func FuzzSyslog(f *testing.F) {
	f.Add(`<165>1 2026-03-01T10:00:00.5Z db pg 12 ID7 [a x="]\""][b] up`)
	f.Add("<34>Jan  2 00:10:00 web Google Chrome[7]: no")
	f.Add("2026-03-01T10:00:00Z web su: a [1]: b")
	const element = `\[[\w@.]+(?: \w+="(?:[^"\\]|\\.)*")*\]`
	grammars := []*regexp.Regexp{
		regexp.MustCompile(`^<1?[1-8]?\d>1 [!-~]+ ([!-~]+) ([!-~]+) ([!-~]+) [!-~]+ (?:-|(?:` + element + `)+)(?: (.*))?$`),
		regexp.MustCompile(`^(?:<[1-9]?\d>)?(?:(?:Jan|Dec) [ 12][1-9] |\d{4}-\d\d-\d\dT)\d\d:\d\d:\d\dZ? ([\w.-]+) (?:([\w/.-]{1,20}(?: \w{1,20})?)\[(\d+)\]): (.*)$`),
	}
	s := mustCompile(f, withPreset("syslog", "host:string", "app:string", "pid:string", "message:string"))
	f.Fuzz(func(t *testing.T, line string) { checkLineParts(t, s, line, grammars...) })
}

func FuzzAccessLog(f *testing.F) {
	f.Add(`::1 - al [01/Mar/2026:10:00:00 +0100] "GET /a?b HTTP/1.1" 200 5 "-" "a \"b\"" 0.3`)
	const quoted = `"((?:[^"\\]|\\.)*)"`
	grammar := regexp.MustCompile(`^([!-~]+) - \w+ \[[\w/:]+ \+\d+\] ` + quoted + ` (\d{3}) (\d{1,9}|-) ` + quoted + ` ` + quoted + `(?: .*)?$`)
	s := mustCompile(f, withPreset("nginx", "client:string", "request:string", "status:string", "bytes:string", "referer:string", "agent:string"))
	f.Fuzz(func(t *testing.T, line string) { checkLineParts(t, s, line, grammar) })
}

func checkLineParts(t *testing.T, s *Spec, line string, grammars ...*regexp.Regexp) {
	got := outcomeOf(s, line)
	if strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError }) {
		return
	}
	for _, grammar := range grammars {
		parts := grammar.FindStringSubmatch(line)
		for i, part := range parts {
			if part == "" || part == "-" {
				parts[i] = "∅"
			}
		}
		if parts != nil && got != strings.Join(parts[1:], "|") {
			t.Fatalf("%q gave %q, want %q", line, got, parts[1:])
		}
	}
}

// A number in any spelling is rejected, or has the text's digits.
func FuzzNumberSpellings(f *testing.F) {
	for _, seed := range []string{"(1.234,5)", "1 234-", "\u22121'000.5", "1,736,920,800"} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(3))
	}
	notDigits := regexp.MustCompile(`\D`)
	digits := func(text string) string { return strings.Trim(notDigits.ReplaceAllString(text, ""), "0") }
	var specs []*Spec
	for _, n := range append([]notation{plainNotation}, notations...) {
		specs = append(specs, mustCompile(f, source(Text, "n:decimal(4):line").with(func(c *Config) { c.DecimalMark, c.Thousands = n.mark, n.thousands })))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		got := outcomeOf(specs[int(choice)%len(specs)], text)
		if plain := respell(trimSpace(text)); got[0] != '!' && !strings.ContainsAny(plain, "eE") && digits(got) != digits(plain) {
			t.Fatalf("%q gave %s", text, got)
		}
	})
}

// A count since the epoch is rejected, or is the time that math/big makes of it.
func FuzzUnixTimes(f *testing.F) {
	for i, seed := range []string{"1767225600.25", "-62135596800000", "253402300799e6", "0.0001e22"} {
		f.Add(seed, uint8(i))
	}
	var specs []*Spec
	for _, layout := range unixLayouts {
		specs = append(specs, mustCompile(f, source(Text, "t:"+layout+":line")))
	}
	plain := regexp.MustCompile(`^-?\d+(\.\d+)?(e-?\d{1,3})?$`)
	f.Fuzz(func(t *testing.T, text string, unit uint8) {
		got := outcomeOf(specs[unit%4], text)
		if got[0] == '!' || !plain.MatchString(text) {
			return
		}
		count, _ := new(big.Rat).SetString(text)
		count.Mul(count, big.NewRat(powerOfTen(9-3*int(unit%4)), 1))
		seconds, nanos := new(big.Int).QuoRem(new(big.Int).Quo(count.Num(), count.Denom()), big.NewInt(1e9), new(big.Int))
		if want := time.Unix(seconds.Int64(), nanos.Int64()).UTC().Format(time.RFC3339Nano); got != want {
			t.Fatalf("%q in %s gave %s, want %s", text, unixLayouts[unit%4], got, want)
		}
	})
}
