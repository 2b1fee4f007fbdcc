package expr

import (
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/internal/data/vec"
)

// operator returns the binder of an operator that the parser makes.
func operator(name string) binder {
	switch name {
	case "+", "-", "*", "/", "//", "%":
		return bindArithmetic
	case "=", "<>", "<", "<=", ">", ">=":
		return func(c *call) *term { return c.compare(name, c.args[0], c.args[1]) }
	case "and", "or":
		return bindLogic
	case "not":
		return fixed(map1(vec.Bool, func(b int64) int64 { return b ^ 1 }), vec.Bool)
	case "is null":
		return bindIsNull
	case "is distinct from":
		return bindIsDistinct
	case "in":
		return bindIn
	case "between":
		return bindBetween
	case "like", "ilike":
		return bindLike
	case "||":
		return bindConcat
	case "case":
		return bindCase
	case "case of":
		return bindCaseOf
	case "cast", "try_cast":
		return bindCast
	case "[…]":
		return bindList
	case "[n]":
		return bindElement
	case "timestamp":
		return func(c *call) *term { return c.convert(c.args[0], vec.Time) }
	}
	panic("expr: the parser made the unknown operator " + name)
}

// A function is a scalar function.
type function struct {
	parameters string // as the manual has them: [optional], and … for any number more
	bind       binder
}

func takes(parameters string, args int) bool {
	if parameters == "" {
		return args == 0
	}
	required, _, _ := strings.Cut(parameters, "[")
	required, variadic := strings.CutSuffix(required, ", …")
	return args > strings.Count(required, ",") && (variadic || args <= strings.Count(parameters, ",")+1)
}

func functions() map[string]function {
	return map[string]function{
		"coalesce": {"x, …", bindCoalesce},
		"nullif":   {"x, y", bindNullIf},
		"if":       {"condition, then, else", bindCase},
		"least":    {"x, …", bindExtreme},
		"greatest": {"x, …", bindExtreme},

		"abs":   {"x", bindAbs},
		"round": {"x[, digits]", bindRound},
		"floor": {"x", bindWhole},
		"ceil":  {"x", bindWhole},
		"sqrt":  {"x", floatFunction(math.Sqrt)},
		"exp":   {"x", floatFunction(exp)},
		"ln":    {"x", floatFunction(ln)},
		"log10": {"x", floatFunction(log10)},
		"pow":   {"x, y", fixed(try2(vec.Float, power), vec.Float, vec.Float)},

		"lower":       {"text", fixed(changeCase(unicode.ToLower), vec.String)},
		"upper":       {"text", fixed(changeCase(upperRune), vec.String)},
		"length":      {"text", bindLength},
		"trim":        {"text[, characters]", trimmer(strings.Trim, strings.TrimFunc)},
		"ltrim":       {"text[, characters]", trimmer(strings.TrimLeft, strings.TrimLeftFunc)},
		"rtrim":       {"text[, characters]", trimmer(strings.TrimRight, strings.TrimRightFunc)},
		"substring":   {"text, start[, length]", fixed(operation{result: vec.String, kernel: substrings}, vec.String, vec.Int, vec.Int)},
		"replace":     {"text, old, new", fixed(operation{result: vec.String, kernel: replace, fallible: true}, vec.String, vec.String, vec.String)},
		"split_part":  {"text, separator, n", fixed(operation{result: vec.String, kernel: splitParts}, vec.String, vec.String, vec.Int)},
		"concat":      {"x, …", bindConcat},
		"starts_with": {"text, prefix", textTest(strings.HasPrefix)},
		"ends_with":   {"text, suffix", textTest(strings.HasSuffix)},
		"contains":    {"text, part", bindContains},
		"md5":         {"text", digest(md5.New)},
		"sha256":      {"text", digest(sha256.New)},

		"regexp_matches":      {"text, pattern[, options]", bindRegexpMatches},
		"regexp_extract":      {"text, pattern[, group[, options]]", bindRegexpExtract},
		"regexp_replace":      {"text, pattern, replacement[, options]", bindRegexpReplace},
		"json_extract_string": {"json, path", bindJSONExtract},

		"string_split":       {"text, separator", fixed(operation{result: vec.List(vec.String), kernel: stringSplit, seesNulls: true, fallible: true}, vec.String, vec.String)},
		"regexp_extract_all": {"text, pattern[, group[, options]]", bindRegexpExtractAll},
		"list_contains":      {"list, x", bindListContains},
		"array_to_string":    {"list, separator", bindArrayToString},

		"epoch_ms":   {"x", bindEpochMillis},
		"date_trunc": {"unit, time", bindDateTrunc},
		"strftime":   {"time, layout", bindStrftime},
		"strptime":   {"text, layout", bindStrptime},
		"year":       {"time", timePart(time.Time.Year)},
		"month":      {"time", timePart(time.Time.Month)},
		"day":        {"time", timePart(time.Time.Day)},
		"hour":       {"time", timePart(time.Time.Hour)},
		"minute":     {"time", timePart(time.Time.Minute)},
		"second":     {"time", timePart(time.Time.Second)},
		"dayofweek":  {"time", timePart(time.Time.Weekday)},
	}
}

// standardName resolves the synonyms that DuckDB has.
func standardName(name string) string {
	switch name {
	case "ifnull":
		return "coalesce"
	case "ceiling":
		return "ceil"
	case "power":
		return "pow"
	case "substr":
		return "substring"
	case "len", "array_length":
		return "length"
	case "str_split", "string_to_array", "split":
		return "string_split"
	case "array_contains":
		return "list_contains"
	}
	return cmp.Or(aggregateSynonyms[name], name)
}
