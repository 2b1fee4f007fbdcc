package connect

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

// AppendPlain appends a valid JSON value with its decimals as numbers and its times in ISO 8601. What does not fit
// its type stays as it is, as do the numbers of decimal.format=NUMERIC. It may be called on nil.
func (t *Type) AppendPlain(dst []byte, value string) []byte {
	if t == nil || value == "" {
		return append(dst, value...)
	}
	switch isString := value[0] == '"'; {
	case t.Logical == Decimal && isString:
		if plain, ok := appendDecimal(dst, value, t.Scale); ok {
			return plain
		}
	case t.Logical == VariableDecimal:
		if plain, ok := AppendVariableDecimal(dst, value); ok {
			return plain
		}
	case t.Logical == Count:
		if count, err := strconv.ParseInt(value, 10, 64); err == nil && t.Clock == jsontext.TimeOfDay {
			return appendTimeOfDay(dst, count, t.Unit)
		} else if err == nil {
			return jsontext.AppendCount(dst, count, t.Unit, t.Clock)
		}
	case t.Logical == Document && isString:
		if document, ok := Embedded(value); ok {
			return jsontext.AppendCompact(dst, document)
		}
	case t.Logical == Unzoned && strings.HasSuffix(value, `Z"`):
		return append(append(dst, value[:len(value)-len(`Z"`)]...), '"')
	case value[0] == '{' || value[0] == '[' && t.Kind != "map": // a map whose keys are not strings is a list of pairs
		return t.appendContainer(dst, value)
	}
	return append(dst, value...)
}

func (t *Type) appendContainer(dst []byte, value string) []byte {
	dst = append(dst, value[0])
	gjson.Parse(value).ForEach(func(key, member gjson.Result) bool {
		if dst = jsontext.AppendComma(dst); value[0] == '{' {
			dst = append(append(dst, key.Raw...), ':')
		}
		dst = t.At(key.Str).AppendPlain(dst, member.Raw)
		return true
	})
	return append(dst, value[0]+('}'-'{'))
}

// Embedded returns the JSON that a JSON string holds.
func Embedded(quoted string) (document string, ok bool) {
	document, ok = jsontext.Strict(gjson.Parse(quoted).Str)
	return strings.TrimSpace(document), ok
}

// AppendVariableDecimal appends the number that an object such as {"scale":3,"value":"fQ=="} stands for.
func AppendVariableDecimal(dst []byte, value string) (_ []byte, ok bool) {
	if !strings.HasPrefix(value, "{") {
		return dst, false
	}
	scale, err := strconv.ParseInt(gjson.Get(value, "scale").Raw, 10, 32)
	count := gjson.Get(value, "value")
	if err != nil || count.Type != gjson.String {
		return dst, false
	}
	return appendDecimal(dst, count.Raw, int(scale))
}

func appendDecimal(dst []byte, quoted string, scale int) (_ []byte, ok bool) {
	var room [24]byte
	count, err := base64.StdEncoding.AppendDecode(room[:0], vec.AsBytes(gjson.Parse(quoted).Str))
	if err != nil || len(count) == 0 {
		return dst, false
	}
	return jsontext.AppendDecimal(dst, vec.AsString(count), scale), true
}

// appendTimeOfDay does not wrap at midnight: PostgreSQL has 24:00:00, and MySQL -838:59:59.
func appendTimeOfDay(dst []byte, count int64, unit time.Duration) []byte {
	size, perSecond := uint64(count), uint64(time.Second/unit)
	if dst = append(dst, '"'); count < 0 {
		dst, size = append(dst, '-'), -size
	}
	seconds := size / perSecond
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if nanos := size % perSecond * uint64(unit); nanos > 0 {
		dst = append(dst, strings.TrimRight(fmt.Sprintf(".%09d", nanos), "0")...)
	}
	return append(dst, '"')
}
