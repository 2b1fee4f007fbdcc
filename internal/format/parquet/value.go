package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

// A valueWriter appends a value that is not null as JSON.
type valueWriter func(dst []byte, v parquet.Value) []byte

func logicalType(t parquet.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func writerFor(t parquet.Type) valueWriter {
	switch logical := logicalType(t).(type) {
	case *format.StringType, *format.EnumType:
		return func(dst []byte, v parquet.Value) []byte { return jsontext.AppendString(dst, text(v)) }
	case *format.JsonType:
		return appendEmbedded
	case *format.UUIDType:
		return func(dst []byte, v parquet.Value) []byte { return jsontext.AppendUUID(dst, text(v)) }
	case *format.Float16Type:
		return appendHalf
	case *format.DateType:
		return timeWriter(jsontext.Day, jsontext.Date)
	case *format.TimeType:
		return timeWriter(unitOf(logical.Unit), jsontext.TimeOfDay)
	case *format.TimestampType:
		if logical.IsAdjustedToUTC {
			return timeWriter(unitOf(logical.Unit), jsontext.Instant)
		}
		return timeWriter(unitOf(logical.Unit), jsontext.WallClock)
	case *format.DecimalType:
		return func(dst []byte, v parquet.Value) []byte {
			if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
				return jsontext.AppendScaled(dst, whole(v), int(logical.Scale))
			}
			return jsontext.AppendDecimal(dst, text(v), int(logical.Scale))
		}
	case *format.IntType:
		if !logical.IsSigned {
			return appendUnsigned
		}
	}
	return appendPhysical
}

func text(v parquet.Value) string { return vec.AsString(v.ByteArray()) }

func whole(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func unitOf(unit format.TimeUnit) time.Duration {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.MicroSeconds:
		return time.Microsecond
	}
	return time.Nanosecond
}

func timeWriter(unit time.Duration, clock jsontext.Clock) valueWriter {
	return func(dst []byte, v parquet.Value) []byte { return jsontext.AppendCount(dst, whole(v), unit, clock) }
}

func appendUnsigned(dst []byte, v parquet.Value) []byte {
	if v.Kind() == parquet.Int32 {
		return strconv.AppendUint(dst, uint64(v.Uint32()), 10)
	}
	return strconv.AppendUint(dst, v.Uint64(), 10)
}

// appendEmbedded puts a column's own JSON on the row's line, or else quotes it.
func appendEmbedded(dst []byte, v parquet.Value) []byte {
	line := bytes.NewBuffer(dst)
	if json.Compact(line, v.ByteArray()) != nil {
		return jsontext.AppendString(dst, text(v))
	}
	return line.Bytes()
}

func appendHalf(dst []byte, v parquet.Value) []byte {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(bits>>10&0x1F), float64(bits&0x3FF)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch exponent {
	case 0:
		f = math.Ldexp(fraction, -24)
	case 0x1F:
		f = math.NaN()
	}
	if bits>>15 != 0 {
		f = -f
	}
	return jsontext.AppendFloat(dst, f, 32)
}

func appendPhysical(dst []byte, v parquet.Value) []byte {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(dst, v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(dst, whole(v), 10)
	case parquet.Float:
		return jsontext.AppendFloat(dst, float64(v.Float()), 32)
	case parquet.Double:
		return jsontext.AppendFloat(dst, v.Double(), 64)
	case parquet.Int96: // Spark's and Hive's time: nanoseconds, then a Julian day
		const julianEpoch = 2_440_588
		parts := v.Int96()
		seconds := (int64(parts[2]) - julianEpoch) * int64(jsontext.Day/time.Second)
		return jsontext.AppendTime(dst, time.Unix(seconds, int64(parts[1])<<32|int64(parts[0])), jsontext.Instant)
	}
	return jsontext.AppendBytes(dst, text(v))
}
