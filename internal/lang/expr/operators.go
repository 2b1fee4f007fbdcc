package expr

import (
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// operator returns the binder of an operator that the parser makes.
func operator(name string) binder {
	switch name {
	case "+", "-", "*", "/", "//", "%":
		return bindArithmetic
	case "^", "**":
		return asOperator("pow", bindPower)
	case "&":
		return bitwise(func(x, y int64) int64 { return x & y })
	case "|":
		return bitwise(func(x, y int64) int64 { return x | y })
	case "<<":
		return fixed(try2(vec.Int, shiftLeft), vec.Int, vec.Int)
	case ">>":
		return bitwise(shiftRight)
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
	case "glob":
		return bindGlob
	case "~", "~*":
		return bindTilde
	case "^@":
		return textTest(strings.HasPrefix)
	case "||":
		return bindConcat
	case "->":
		return extracting(vec.JSON, jsonItself)
	case "->>":
		return extracting(vec.String, jsonAsText)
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
	case "[a:b]":
		return bindSlice
	case "timestamp", "date", "json":
		return bindTypedLiteral
	case "interval":
		return bindComputedInterval
	}
	panic("expr: the parser made the unknown operator " + name)
}

// asOperator binds a call as another spelling of it is bound.
func asOperator(name string, bind binder) binder {
	return func(c *call) *term {
		c.name = name
		return bind(c)
	}
}

// bindTilde binds the complement of an int, and a match of a regular expression.
func bindTilde(c *call) *term {
	if len(c.args) == 1 {
		return fixed(map1(vec.Int, func(n int64) int64 { return ^n }), vec.Int)(c)
	}
	if c.name == "~*" {
		c.args = append(c.args, constantTerm(vec.String, "i"))
	}
	return bindRegexpMatches(c)
}
