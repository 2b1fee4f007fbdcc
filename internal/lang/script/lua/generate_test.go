package lua

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
)

// grammar has the alternatives for each <name>, separated by " ¦ " or line breaks. Scripts keep to what Lua's manual
// defines: none depends on the order of pairs, on addresses, or on the length of a table whose end is unclear.
var grammar = alternatives(map[string]string{
	"int": `0 ¦ 1 ¦ 2 ¦ 3 ¦ -1 ¦ -2 ¦ <digit> ¦ <digit> ¦ -<digit> ¦ 1<digit> ¦ <digit><digit><digit> ¦ 255 ¦ 0x7fffffff ¦ 9007199254740993
		math.maxinteger ¦ math.mininteger ¦ (1 << <digit><digit>) ¦ (-1 << <digit><digit>)`,
	"small": `0 ¦ 1 ¦ 1 ¦ 2 ¦ 3 ¦ -1 ¦ -2 ¦ <digit> ¦ -<digit>`,
	"index": `<small> ¦ <small> ¦ <small> ¦ <small> ¦ <int> ¦ nil ¦ "2" ¦ 2.0`,
	"digit": `0 ¦ 1 ¦ 2 ¦ 3 ¦ 4 ¦ 5 ¦ 6 ¦ 7 ¦ 8 ¦ 9`,
	"float": `0.0 ¦ -0.0 ¦ 0.5 ¦ -2.5 ¦ 3.0 ¦ <digit>.<digit><digit> ¦ -<digit>e<digit> ¦ <digit>.<digit>e-<digit> ¦ 1e1<digit> ¦ 2^63 ¦ -2^63 ¦ 1e308 ¦ 5e-324
		math.huge ¦ -math.huge ¦ math.pi ¦ 0x.<digit>p-1 ¦ 0x1.8 ¦ 999999.25 ¦ <bits> ¦ <unit> ¦ <unit>`,
	"number":      `<int> ¦ <int> ¦ <float> ¦ <float> ¦ <float> ¦ math.abs(0/0) ¦ "<numeral>"`,
	"numeral":     `<digit> ¦ <digit>.5 ¦ <numeralPart><numeralPart> ¦ <numeralPart><numeralPart><numeralPart><numeralPart>`,
	"numeralPart": `<digit> ¦ <digit> ¦ 1 ¦ 0x ¦ 0X ¦ - ¦ + ¦ . ¦ e ¦ p ¦ f ¦ \32 ¦ \t ¦ _ ¦ inf ¦ 99999999999999999999 ¦ Z ¦ \0`,
	"char":        `a ¦ a ¦ a ¦ b ¦ b ¦ C ¦ 1 ¦ <digit> ¦ \32 ¦ ( ¦ ) ¦ % ¦ . ¦ - ¦ ^ ¦ ] ¦ \n ¦ \r ¦ \0 ¦ \" ¦ \\ ¦ \127 ¦ é ¦ <wide>`,
	"wide":        `a ¦ é ¦ é ¦ € ¦ 😀 ¦ z ¦ \u{10FFFF} ¦ \u{<digit><digit><digit>} ¦ <broken>`,
	"broken":      `\x80 ¦ \xC3 ¦ \xC0\x80 ¦ \xFF ¦ \u{D800} ¦ \u{7FFFFFFF} ¦ \u{200000} ¦ \xE2\x82`,
	"string":      `"" ¦ "<char>" ¦ "<char><char><char>" ¦ "<char><char><char><char><char><char><char><char>" ¦ "ab (a(b)) 12 aab"`,
	"text":        `"" ¦ "<wide>" ¦ "<wide><wide><wide>" ¦ "<wide><wide><wide><wide><wide>"`,
	"value":       `<number> ¦ <number> ¦ <string> ¦ nil ¦ true ¦ false`,
	"class":       `a ¦ a ¦ b ¦ . ¦ . ¦ %a ¦ %d ¦ %s ¦ %w ¦ %p ¦ %l ¦ %u ¦ %c ¦ %x ¦ %g ¦ %S ¦ %W ¦ %. ¦ %% ¦ %z ¦ [<set>] ¦ [^<set>] ¦ [<set><set><set>]`,
	"set":         `a ¦ a-c ¦ %d ¦ %] ¦ ] ¦ - ¦ ^ ¦ 0-9 ¦ %a- ¦ <char>`,
	"item":        `<class> ¦ <class> ¦ <class>* ¦ <class>+ ¦ <class>- ¦ <class>? ¦ (<item>) ¦ (<item><item>) ¦ () ¦ %b() ¦ %baa ¦ %f[<set>] ¦ %1 ¦ <char> ¦ $`,
	"pattern":     `"" ¦ "<item>" ¦ "<item>" ¦ "<item><item>" ¦ "<item><item><item>" ¦ "^<item><item>" ¦ "<item>$"`,
	"replacement": `"x" ¦ "" ¦ "%0%0" ¦ "%1" ¦ "%2-%1" ¦ "%%" ¦ "%" ¦ <value> ¦ {a = 1, b = false, C = {}} ¦ string.upper ¦ function(a, b) return b end`,
	"flags":       `<none> ¦ <none> ¦ <none> ¦ - ¦ 0 ¦ + ¦ # ¦ \32 ¦ <flags><flags>`,
	"spec":        `%<flags> ¦ %<flags><digit> ¦ %<flags>.<digit> ¦ %<flags>1<digit>.<digit> ¦ %.1<digit> ¦ %. ¦ %`,
	"intVerb":     `d ¦ i ¦ u ¦ o ¦ x ¦ X ¦ c`, "floatVerb": `a ¦ A ¦ e ¦ E ¦ f ¦ g ¦ G`, "otherVerb": `s ¦ s ¦ q ¦ % ¦ F ¦ l ¦ 100d ¦ <none>`,
	"order":     `<none> ¦ < ¦ > ¦ = ¦ ! ¦ !<digit> ¦ >!4 ¦ x ¦ bXi<digit> ¦ X ¦ \32`,
	"intOption": `b ¦ B ¦ h ¦ H ¦ l ¦ j ¦ J ¦ T ¦ i ¦ I ¦ i<digit> ¦ I<digit> ¦ i1<digit> ¦ I1<digit>`,
	"option":    `<intOption> ¦ <intOption> ¦ f ¦ d ¦ n ¦ <textOption>`, "textOption": `z ¦ s ¦ s<digit> ¦ c<digit> ¦ c`,
	"list":   `{} ¦ {1} ¦ {3, 1, 2} ¦ {"b", "a", "C", "ab"} ¦ {<small>, <small>, <small>, <small>, 2.5} ¦ {1, "x", 2.0}`,
	"binary": `+ ¦ - ¦ * ¦ / ¦ // ¦ % ¦ & ¦ | ¦ ~ ¦ << ¦ >> ¦ .. ¦ == ¦ ~= ¦ < ¦ <= ¦ > ¦ >= ¦ and ¦ or`,
	"unary":  `- ¦ ~ ¦ not ¦ #`,
	"exact":  `floor ¦ ceil ¦ abs ¦ modf ¦ sqrt ¦ rad ¦ deg ¦ tointeger ¦ type`, "ofTwo": `fmod ¦ ult ¦ min ¦ max`,
	"call": `string.format("<spec><intVerb>", <int>) ¦ string.format("<spec><floatVerb>", <float>) ¦ string.format("<spec><floatVerb>", <float>)
		string.format("a<spec><otherVerb>", <value>) ¦ string.format("%q %s %d", <value>, <value>, <number>) ¦ string.format("%q", <value>)
		string.find(<string>, <pattern>) ¦ string.find(<string>, <pattern>, <index>, <value>) ¦ string.match(<string>, <pattern>, <index>)
		string.gsub(<string>, <pattern>, <replacement>) ¦ string.gsub(<string>, <pattern>, <replacement>, <index>) ¦ all(string.gmatch(<string>, <pattern>, <index>))
		string.sub(<string>, <index>, <index>) ¦ string.byte(<string>, <index>, <index>) ¦ string.char(<int>, <small>) ¦ string.rep(<string>, <small>, <value>)
		string.upper(<value>), string.lower(<string>), string.reverse(<string>), string.len(<string>)
		string.pack("<order><intOption><order><textOption>", <int>, <string>) ¦ string.pack("<order><option><option>", <small>, <float>)
		string.packsize("<order><option><order><option>") ¦ string.unpack("<order><option><order><option>", <string> .. "\0\0\0\1\0\0\0\0\255\255\255", <index>)
		string.unpack("<order><option>", ("<char>"):rep(20))
		utf8.char(<int>, <digit><digit><digit><digit><digit>) ¦ utf8.len(<text>, <index>, <index>, <value>) ¦ utf8.len(<text>) ¦ utf8.codepoint(<text>, <index>, <index>, <value>)
		utf8.offset(<text>, <index>, <index>) ¦ utf8.offset(<text>, <small>) ¦ all(utf8.codes(<text>, <value>)) ¦ all(string.gmatch(<text>, utf8.charpattern))
		math.<exact>(<number>) ¦ math.<exact>(<value>) ¦ math.<exact>() ¦ math.<ofTwo>(<number>, <number>) ¦ math.<ofTwo>(<value>)
		tonumber("<numeral>") ¦ tonumber("<numeral>", <digit><digit>) ¦ tonumber(<value>, <index>) ¦ tostring(<value>), type(<value>) ¦ select(<index>, 1, 2, 3)
		table.concat(<list>, <value>, <index>, <index>) ¦ table.concat(<list>) ¦ table.unpack(<list>, <index>, <index>) ¦ table.unpack({<value>, <value>, 1})
		table.pack(<value>, <value>).n, table.unpack(table.pack(<value>, <value>, 1))
		after(table.insert, <list>, <index>, 7) ¦ after(table.insert, <list>, <value>) ¦ after(table.remove, <list>, <index>) ¦ after(table.sort, <list>)
		after(table.move, <list>, <index>, <index>, <index>) ¦ table.unpack(table.move(<list>, <small>, <small>, <small>, <list>), -2, 9)
		(<value>) <binary> (<value>) ¦ (<number>) <binary> (<number>) ¦ <unary> (<value>) ¦ <small> <binary> <unary> <small> <binary> <small> <binary> <small>
		next({}), xpcall(error, function(e) return e, 2 end, <small>) ¦ pcall(assert, <small>, <value>)`,
	"rounded": `(<number>) ^ (<number>) ¦ <digit>.<digit><digit> ^ <small> ¦ <digit><digit> ^ (1/3) ¦ 10 ^ -<digit><digit> ¦ <digit> ^ <digit><digit> ¦ math.exp(<number>) ¦ math.log(<number>)
		math.log(<number>, <number>) ¦ math.log(<float>, 2) ¦ math.log(<float>, 10) ¦ math.sin(<angle>) ¦ math.cos(<angle>) ¦ math.tan(<angle>)
		math.asin(<unit>) ¦ math.acos(<unit>) ¦ math.acos(1 - 1e-<digit>) ¦ math.atan(<number>) ¦ math.atan(<number>, <number>)`,
	"angle": `<unit> ¦ 7 * <unit> ¦ <digit><digit><digit> ¦ math.rad(<digit>0)`,

	"variable": `a ¦ b ¦ c ¦ g ¦ t[1] ¦ t.x`,
	"sum":      `<variable> ¦ <variable> ¦ <small> ¦ (<sum> + <sum>) ¦ <sum> * <digit> % 11 ¦ <sum> // 2 ¦ f(<sum>) ¦ (<test> and <sum> or <sum>) ¦ <digit>.5 ¦ #log`,
	"test":     `<variable> < <sum> ¦ <variable> ~= <small> ¦ not (<variable> >= <sum>)`,
	"block":    `<statement> ¦ <statement> ¦ <statement> <statement>`,
	"statement": `<variable> = <sum> ¦ <variable> = <sum> ¦ log = log .. " " .. <variable> ¦ log = log .. " " .. <variable> ¦ a, b = b, <sum> ¦ local a = <sum> ¦ local b, c = two(<sum>)
		if <test> then <block> elseif <test> then <block> else <block> end ¦ do <block> end
		for a = <small>, <sum>, <step> do <block> end ¦ for _, c in ipairs{<sum>, two(<sum>)} do if <test> then break end <block> end
		for b = 1, "3" do if <test> then goto next end do <block> end ::next:: end
		do local n = 0 while n < 3 and <test> do n = n + 1 <block> end end ¦ do local n = 0 repeat n = n + 1 local m = n <block> until m > 2 end
		do local old = f f = function(x, ...) return old(x) + select("#", ...) + a end end ¦ (function(a, ...) <block> end)(two(<sum>))
		pcall(function() <block> ; if <test> then error() end <block> end)`,
	"step": `1 ¦ 2 ¦ -1 ¦ 0.5 ¦ "2"`,
	"none": ``,
})

const (
	callPrelude = `local function all(...) local s = "" for a, b in ... do s = s .. a .. "," .. tostring(b) .. ";" end return s end ` +
		`local function after(f, t, ...) local r = f(t, ...) return r ~= t and r, table.unpack(t, -1, 9) end return `
	programPrelude = `local a, b, c, t, log = 1, 2, 3, {4, x = 5}, "" g = 6 ` +
		`local function f(x) return x - 1 end local function two(x) return x, x + 1 end `
)

func alternatives(rules map[string]string) map[string][]string {
	split := map[string][]string{}
	for name, text := range rules {
		split[name] = regexp.MustCompile(` ¦ |\n\t+`).Split(text, -1)
	}
	return split
}

var rulePattern = regexp.MustCompile(`<[a-zA-Z]+>`)

// expand takes the first alternatives, which are the simple ones, once it is deep.
func expand(random *rand.Rand, text string, depth int) string {
	return rulePattern.ReplaceAllStringFunc(text, func(rule string) string {
		switch rule {
		case "<bits>":
			return fmt.Sprintf("%x", math.Ldexp(random.Float64()-0.5, random.IntN(2000)-1000))
		case "<unit>":
			return fmt.Sprint(2*random.Float64() - 1)
		}
		choices := grammar[strings.Trim(rule, "<>")]
		if depth > 8 {
			choices = choices[:min(len(choices), 3)]
		}
		chosen := expand(random, choices[random.IntN(len(choices))], depth+1)
		if rule == "<statement>" {
			chosen += ";"
		}
		return chosen
	})
}
