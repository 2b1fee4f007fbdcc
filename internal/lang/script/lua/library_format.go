package lua

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var directivePattern = regexp.MustCompile(`^%([-+ #0]{0,15})([1-9]\d?)?(\.\d{0,2})?([a-zA-Z])`)

// allowedFlags has each conversion's flags, and a point if it takes a precision.
var allowedFlags = map[byte]string{
	'c': "-", 's': "-.", 'q': "", 'd': "-+ 0.", 'i': "-+ 0.", 'u': "-0.", 'o': "-#0.", 'x': "-#0.", 'X': "-#0.",
	'a': floatFlags, 'A': floatFlags, 'e': floatFlags, 'E': floatFlags, 'f': floatFlags, 'g': floatFlags, 'G': floatFlags,
}

const floatFlags = "-+ #0."

// A directive is one conversion of string.format. It follows C's printf, from which Go's differs in many corners.
type directive struct {
	flags            string
	width, precision int // the precision is -1 if none is given
	verb             byte
}

func format(m *Machine, args []Value) {
	var built []byte
	for rest, next := m.stringAt(args, 0), 1; ; {
		plain, after, more := strings.Cut(rest, "%")
		built = m.grow(built, plain)
		if !more {
			break
		}
		m.spend(30)
		if strings.HasPrefix(after, "%") {
			built, rest = m.grow(built, "%"), after[1:]
			continue
		}
		var d directive
		d, rest = m.cutDirective(rest[len(plain):])
		built = m.grow(built, m.formatOne(d, args, next))
		next++
	}
	m.push(String(string(built)))
}

func (m *Machine) cutDirective(text string) (d directive, rest string) {
	parts := directivePattern.FindStringSubmatch(text)
	if parts == nil {
		m.fail("invalid conversion %.6q in a format", text)
	}
	d = directive{flags: parts[1], precision: -1, verb: parts[4][0]}
	d.width, _ = strconv.Atoi(parts[2]) // 0 if there are no digits
	used := d.flags
	if parts[3] != "" {
		d.precision, _ = strconv.Atoi(parts[3][1:])
		used += "."
	}
	if allowed, known := allowedFlags[d.verb]; !known || strings.Trim(used, allowed) != "" || d.verb == 'q' && d.width > 0 {
		m.fail("invalid conversion %q in a format", parts[0])
	}
	return d, text[len(parts[0]):]
}

func (m *Machine) formatOne(d directive, args []Value, i int) (text string) {
	switch d.verb {
	case 'q':
		return m.literal(m.anyAt(args, i))
	case 'c':
		return d.pad("", string([]byte{byte(m.intAt(args, i))}), false)
	case 's':
		text = m.anyAt(args, i).String()
		if m.scan(len(text)); (d.flags != "" || d.width > 0 || d.precision >= 0) && strings.Contains(text, "\x00") {
			m.fail("bad argument #%d (string contains zeros)", i+1)
		}
		if d.precision >= 0 {
			text = text[:min(len(text), d.precision)]
		}
		return d.pad("", text, false)
	case 'd', 'i', 'u', 'o', 'x', 'X':
		text = d.integer(m.intAt(args, i))
	default:
		text = d.float(m.numberAt(args, i).Float())
	}
	if d.verb < 'a' {
		return strings.ToUpper(text)
	}
	return text
}

func (d directive) has(flag string) bool { return strings.Contains(d.flags, flag) }

// pad fills the width. Zeros go between the prefix and the text.
func (d directive) pad(prefix, text string, mayUseZeros bool) string {
	switch room := max(0, d.width-len(prefix)-len(text)); {
	case d.has("-"):
		return prefix + text + strings.Repeat(" ", room)
	case d.has("0") && mayUseZeros:
		return prefix + strings.Repeat("0", room) + text
	default:
		return strings.Repeat(" ", room) + prefix + text
	}
}

func (d directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has("+"):
		return "+"
	case d.has(" "):
		return " "
	}
	return ""
}

func (d directive) integer(n int64) string {
	prefix, magnitude, base := "", uint64(n), 10
	switch d.verb {
	case 'd', 'i':
		prefix, magnitude = d.sign(n < 0), uint64(max(n, -n))
	case 'o':
		base = 8
	case 'x', 'X':
		base = 16
	}
	digits := strconv.FormatUint(magnitude, base)
	if n == 0 && d.precision == 0 {
		digits = ""
	}
	digits = strings.Repeat("0", max(0, d.precision-len(digits))) + digits
	if d.has("#") && base == 16 && n != 0 {
		prefix = "0x"
	} else if d.has("#") && base == 8 && !strings.HasPrefix(digits, "0") {
		prefix = "0"
	}
	return d.pad(prefix, digits, d.precision < 0)
}

func (d directive) float(x float64) string {
	// The sign of a NaN depends on the processor, so it is never shown.
	prefix := d.sign(math.Signbit(x) && !math.IsNaN(x))
	x = math.Abs(x)
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return d.pad(prefix, Float(x).String(), false)
	}
	precision := d.precision
	if precision < 0 {
		precision = 6
	}
	var digits, exponent string
	switch d.verb {
	case 'a', 'A':
		prefix += "0x"
		digits, exponent = hexFloat(x, d.precision)
	case 'e', 'E':
		digits, exponent = scientific(x, precision)
	case 'f':
		digits = strconv.FormatFloat(x, 'f', precision, 64)
	default:
		precision = max(precision, 1)
		digits, exponent = scientific(x, precision-1)
		if power, _ := strconv.Atoi(exponent[1:]); power >= -4 && power < precision {
			digits, exponent = strconv.FormatFloat(x, 'f', precision-1-power, 64), ""
		}
		if !d.has("#") && strings.Contains(digits, ".") {
			digits = trimFraction(digits)
		}
	}
	if d.has("#") && !strings.Contains(digits, ".") {
		digits += "."
	}
	return d.pad(prefix, digits+exponent, true)
}

func trimFraction(digits string) string {
	return strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
}

func scientific(x float64, precision int) (digits, exponent string) {
	digits, exponent, _ = strings.Cut(strconv.FormatFloat(x, 'e', precision, 64), "e")
	return digits, "e" + exponent
}

// hexFloat gives as many digits as x needs if the precision is negative. It rounds half to even.
func hexFloat(x float64, precision int) (digits, exponent string) {
	const fractionDigits, leastPower = 13, -1022
	power := 0
	if x != 0 {
		power = max(math.Ilogb(x), leastPower)
	}
	kept := fractionDigits
	if precision >= 0 {
		kept = min(precision, fractionDigits)
	}
	digits = fmt.Sprintf("%0*x", kept+1, uint64(math.RoundToEven(math.Ldexp(x, 4*kept-power))))
	digits = digits[:1] + "." + digits[1:] + strings.Repeat("0", max(0, precision-kept))
	if precision <= 0 {
		digits = trimFraction(digits)
	}
	return digits, fmt.Sprintf("p%+d", power)
}

// literal writes a value so that Lua reads it back.
func (m *Machine) literal(v Value) string {
	switch {
	case v.Kind == StringKind:
		m.spend(len(v.Text))
		return quote(v.Text)
	case v.Kind == TableKind || v.Kind == FunctionKind:
		m.fail("a %s has no literal form for %%q", v.Kind)
	case v == Int(math.MinInt64):
		return "0x8000000000000000"
	case v.Kind == FloatKind && math.IsNaN(v.Float()):
		return "(0/0)"
	case v.Kind == FloatKind:
		return strings.Replace(directive{verb: 'a', precision: -1}.float(v.Float()), "inf", "1e9999", 1)
	}
	return v.String()
}

func quote(text string) string {
	quoted := []byte{'"'}
	for i, c := range []byte(text) {
		switch isControl := c < ' ' || c == 0x7f; {
		case c == '"' || c == '\\' || c == '\n':
			quoted = append(quoted, '\\', c)
		case isControl && i+1 < len(text) && text[i+1]-'0' < 10:
			quoted = fmt.Appendf(quoted, `\%03d`, c)
		case isControl:
			quoted = fmt.Appendf(quoted, `\%d`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, '"'))
}
