package suggest_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/lang/suggest"
)

func TestClosest(t *testing.T) {
	known := []string{"by", "x", "window", "windows", "service", "lateness", "größe"}
	for word, want := range map[string]string{
		"servcie":  "service",
		"SERVICE":  "service",
		"latness":  "lateness",
		"latenes_": "lateness",
		"windowss": "windows",
		"windowx":  "window",
		"yb":       "by",
		"große":    "größe",
		"X":        "x",
		"z":        "",
		"server":   "",
		"":         "",

		strings.Repeat("window", 1000): "",
	} {
		if got, ok := suggest.Closest(word, known); got != want || ok != (want != "") {
			t.Errorf("Closest(%.20q) = %q, %t; want %q", word, got, ok, want)
		}
	}
}
