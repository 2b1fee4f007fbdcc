package expr

import (
	"cmp"
	"maps"
	"strings"
	"sync"
)

// A function is a scalar function.
type function struct {
	parameters string // as the manual has them: [optional], and … for any number more
	bind       binder
}

// A declaration is all that there is to say of a function. docs/functions.md is made from these.
// Its name is part of stored fingerprints, and its aliases are not.
type declaration struct {
	name string
	function
	result  string
	aliases []string
}

func declare(signature string, bind binder, result string, aliases ...string) declaration {
	name, parameters, _ := strings.Cut(strings.TrimSuffix(signature, ")"), "(")
	return declaration{name, function{parameters, bind}, result, aliases}
}

// A subject is one section of the manual.
type subject struct {
	title, introduction string
	functions           []declaration
}

func subjects() []subject {
	return []subject{
		{"Choosing", "", choiceFunctions()},
		{"Numbers", "A result that is no finite number, such as `sqrt(-1)` or `ln(0)`, fails.", numberFunctions()},
		{"Text", "Positions and lengths count Unicode code points, from 1.", textFunctions()},
		{"Patterns", "Patterns are [RE2](https://github.com/google/re2/wiki/Syntax). The options are letters: `i` ignores case, `s` lets `.`\n" +
			"match a line break, `l` takes the pattern literally, and `g` replaces every match. Options and groups must be constants.", patternFunctions()},
		{"Hashes and encodings", "Weir has no type for bytes. They can only go straight into another of these functions, as in `decode(from_base64(x))`.", encodingFunctions()},
		{"Times and dates", "These use the job's `timezone`. A date stands for its midnight.", timeFunctions()},
		{"Intervals", "", intervalFunctions()},
		{"JSON", "The first argument is `json`, or text, which fails if it is malformed. A path is `'$.items[0].name'`, `'/items/0/name'`, one key or\n" +
			"one index. `[-1]` is the last element. A constant path with `[*]` or `.*` extracts a list of all that match.", jsonFunctions()},
		{"Lists", "A lambda is written `lambda x: x + 1` or `x -> x + 1`. It can read fields, and a second parameter is the element's position.\n" +
			"`[x + 1 for x in list if x > 0]` filters and transforms.", listFunctions()},
	}
}

// A catalog finds the built-in functions by name.
type catalog struct {
	functions map[string]function
	aliases   map[string]string
}

var builtIn = sync.OnceValue(func() catalog {
	all := catalog{map[string]function{}, map[string]string{}}
	for _, s := range subjects() {
		for _, d := range s.functions {
			all.functions[d.name] = d.function
			for _, alias := range d.aliases {
				all.aliases[alias] = d.name
			}
		}
	}
	return all
})

// functionsFor returns the built-in functions, in a map to which the scope's own can be added.
func functionsFor(scope Scope) map[string]function {
	if len(scope.Functions) == 0 {
		return builtIn().functions
	}
	return maps.Clone(builtIn().functions)
}

func takes(parameters string, args int) bool {
	required, _, _ := strings.Cut(parameters, "[")
	count := func(list string) int {
		return len(strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune("[], …", r) }))
	}
	return args >= count(required) && (strings.Contains(parameters, "…") || args <= count(parameters))
}

// standardName resolves the synonyms that DuckDB has.
func standardName(name string) string {
	return cmp.Or(builtIn().aliases[name], aggregateSynonyms[name], name)
}

// whyRefused explains the functions of DuckDB that a job cannot have. It is empty for any other name.
func whyRefused(name string) string {
	switch name {
	case "now", "today", "ago", "current_date", "current_time", "current_timestamp", "localtimestamp", "get_current_time",
		"get_current_timestamp", "transaction_timestamp", "current_localtime", "current_localtimestamp":
		return "depends on the clock, so a record that is read again would give another result; use a time of the record, such as a field with from: $timestamp, or filter by now() in a view"
	case "random", "setseed", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval":
		return "depends on chance or on earlier calls, so a record that is read again would give another result; use md5 of fields that identify it"
	case "typeof":
		return "would name DuckDB's types, which are not Weir's"
	case "struct_pack", "struct_extract", "row", "map", "map_keys", "map_values", "list_zip", "flatten", "from_json", "json_transform":
		return "needs structs, maps or lists of lists, which Weir has no types for; use json, with json_object and ->"
	case "hash":
		return "has values that only DuckDB can give; use md5"
	}
	return ""
}
