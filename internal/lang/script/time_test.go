package script

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

func TestFarTimesAreComparedAndPassedOn(t *testing.T) {
	for _, text := range []string{"0001-01-01T00:00:00Z", "2262-04-11T00:00:00Z", "9999-12-31T23:59:59.999999Z"} {
		far, _ := calendar.ParseISO(text, time.UTC)
		if got := apply(t, `if math.abs(row.x) > 9e18 then return row end`, vec.Time, vec.Time, far); got != `{"x":"`+text+`"}` {
			t.Errorf("%s came back as %s", text, got)
		}
	}
	never, _ := calendar.ParseISO("9999-12-31", time.UTC)
	if got := apply(t, `return {x = row.x / 1e9}`, vec.Time, vec.Int, never); got != `{"x":253402214400}` {
		t.Errorf("its seconds are %s", got)
	}
	if got := apply(t, `return {x = row.x - 1}`, vec.Time, vec.Time, never); got != `field "x": the number "2.534022144e+20" cannot be of type time` {
		t.Errorf("an inexact time gave %s", got)
	}
}
