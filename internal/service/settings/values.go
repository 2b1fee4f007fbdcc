package settings

import (
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/caarlos0/env/v11"
	"github.com/dustin/go-humanize"
)

const (
	// MaxCount is the most workers or shards.
	MaxCount = 4096

	minMemory       = 32 << 20
	unlimitedMemory = 1 << 30 // the budget where nothing limits the process
)

// A count is a positive number, or 0 when unset.
type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if err != nil || n < 1 || n > MaxCount {
		return fmt.Errorf("%q is not a whole number from 1 to %d", text, MaxCount)
	}
	*c = count(n)
	return nil
}

// A size is a memory budget in bytes, or 0 when unset.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 256MiB or 2GiB", text)
	}
	if n < minMemory {
		return fmt.Errorf("%q is %s, and Weir needs at least %s", text, humanize.IBytes(n), humanize.IBytes(minMemory))
	}
	*s = size(n)
	return nil
}

func defaultMemory() size {
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 { // GOMEMLIMIT
		return size(max(limit, minMemory))
	}
	limit, err := memlimit.FromCgroup()
	if err != nil {
		return unlimitedMemory
	}
	// Resident memory may pass the budget by a quarter, which then just fits the container.
	return size(max(limit/5*4, minMemory))
}

// parsers replace the library's, whose errors speak of Go's functions.
func parsers() map[reflect.Type]env.ParserFunc {
	return map[reflect.Type]env.ParserFunc{
		reflect.TypeFor[bool](): func(text string) (any, error) {
			b, err := strconv.ParseBool(text)
			if err != nil {
				return nil, fmt.Errorf("%q is neither true nor false", text)
			}
			return b, nil
		},
		reflect.TypeFor[int](): func(text string) (any, error) {
			n, err := strconv.Atoi(text)
			if err != nil {
				return nil, fmt.Errorf("%q is not a whole number", text)
			}
			return n, nil
		},
		reflect.TypeFor[time.Duration](): func(text string) (any, error) {
			d, err := time.ParseDuration(text)
			if err != nil {
				return nil, fmt.Errorf("%q is not a duration such as 150ms or 8s", text)
			}
			return d, nil
		},
	}
}

func logLevel(name string) (slog.Level, bool) {
	switch strings.ToLower(name) {
	case "debug":
		return slog.LevelDebug, true
	case "info":
		return slog.LevelInfo, true
	case "warn", "warning":
		return slog.LevelWarn, true
	case "error":
		return slog.LevelError, true
	}
	return slog.LevelInfo, false
}
