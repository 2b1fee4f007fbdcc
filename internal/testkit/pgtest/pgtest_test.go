package pgtest

import (
	"slices"
	"testing"
)

func TestCommittedRowsOutliveACrash(t *testing.T) {
	s := Start(t)
	s.Query("create table t as select 1 as n, null::text as missing, '' as empty")
	s.Crash()
	if _, err := s.TryQuery("select"); err == nil {
		t.Error("the server still answers")
	}
	s.Restart()
	if got := s.Query("table t"); !slices.Equal(got, []string{"1|NULL|"}) {
		t.Errorf("got %q", got)
	}
}
