package expr_test

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// Stored fingerprints are made from normal forms. These cases could be written in the first release.
func TestNormalFormsNeverChange(t *testing.T) {
	const released, want = 580, "19f3a974f2e6a58d"
	forms := sha256.New()
	for _, cells := range goldenCases()[:released] {
		forms.Write([]byte(compile(t, cells[0], rowScope()).Canonical() + "\n"))
	}
	if got := fmt.Sprintf("%.8x", forms.Sum(nil)); got != want {
		t.Errorf("the forms' hash is %s, want %s", got, want)
	}
}
