package bind

import (
	"strings"

	"github.com/weir/weir/internal/lang/syntax"
)

// spellForm writes the operators that DuckDB names after what it turns them into.
func spellForm(n *syntax.Node, args []string) (_ string, ok bool) {
	switch last := len(args) - 1; {
	case n.Is("date"), n.Is("json"), n.Is("timestamp"):
		return "CAST(" + args[0] + " AS " + spellType(n.Target) + ")", true
	case n.Is("~") && last == 1:
		return "regexp_matches(" + strings.Join(args, ", ") + ")", true
	case n.Is("~*"):
		return "regexp_matches(" + strings.Join(args, ", ") + ", 'i')", true
	case n.Is("glob"):
		return "(" + args[0] + " ~~~ " + args[1] + ")", true
	case n.Is("[a:b]"):
		return args[0] + "[" + args[1] + ":" + args[2] + "]", true
	case n.Is("lambda"):
		return "(lambda " + strings.Join(args[:last], ", ") + ": " + args[last] + ")", true
	case n.Is("interval"):
		return spellInterval(args[0], n.Target.Name), true
	}
	return "", false
}

func spellInterval(amount, unit string) string {
	amount = "CAST(" + amount + " AS DOUBLE)"
	switch unit = strings.TrimSuffix(unit, "s"); unit {
	case "second", "millisecond":
	case "hour", "minute", "microsecond":
		amount = "CAST(trunc(" + amount + ") AS BIGINT)"
	default:
		amount = "CAST(trunc(" + amount + ") AS INTEGER)"
	}
	return "to_" + unit + "s(" + amount + ")"
}

// spellPart writes the part that extract takes. DuckDB has those that are its keywords in capitals.
func spellPart(part string) string {
	switch unit := strings.TrimSuffix(part, "s"); unit {
	case "year", "quarter", "month", "week", "day", "hour", "minute", "second", "decade", "century", "millennium":
		return strings.ToUpper(unit)
	case "millisecond", "microsecond":
		return strings.ToUpper(unit) + "S"
	}
	return part
}
