package vec

import "fmt"

// Type is the type of a field or an expression. Its number is part of stored formats.
type Type uint8

const (
	Null Type = iota // the type of a bare NULL
	Bool
	Int
	Float    // always finite
	String   // valid UTF-8, unless a Go program has encoded its values in it
	Time     // an instant of package calendar: nanoseconds since the Unix epoch, but for far years
	Object   // a Go program's own type
	Date     // days since 1970
	JSON     // the text of one valid value
	Interval // as calendar.Interval encodes it

	decimalBit Type = 0x40 // the rest is the scale
	listBit    Type = 0x80 // the rest is the items' type
)

// MaxScale is the most fraction digits that a decimal may have.
const MaxScale = 18

// Decimal returns the type of exact numbers with that many fraction digits.
func Decimal(scale int) Type { return decimalBit | Type(scale) }

// IsDecimal reports whether Decimal made the type.
func (t Type) IsDecimal() bool { return t&(listBit|decimalBit) == decimalBit }

// Scale is a decimal's fraction digits.
func (t Type) Scale() int { return int(t &^ decimalBit) }

// List returns the type of lists of items, which are not lists themselves.
func List(item Type) Type { return listBit | item }

// IsNumber reports whether t is an int, a float or a decimal.
func (t Type) IsNumber() bool { return t == Int || t == Float || t.IsDecimal() }

// InStrings reports whether a vector holds the type's values in its Strings.
func (t Type) InStrings() bool { return t == String || t == JSON || t == Interval }

// IsList reports whether List made the type.
func (t Type) IsList() bool { return t&listBit != 0 }

// Item is the type of a list's elements.
func (t Type) Item() Type { return t &^ listBit }

// String returns the name that a job file uses.
func (t Type) String() string {
	switch {
	case t.IsList():
		return "list(" + t.Item().String() + ")"
	case t.IsDecimal():
		return fmt.Sprintf("decimal(%d)", t.Scale())
	}
	return [...]string{"null", "bool", "int", "float", "string", "time", "object", "date", "json", "interval"}[t]
}
