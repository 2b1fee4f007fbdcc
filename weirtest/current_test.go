package weirtest_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/weirtest"
)

func TestAJobTakesUpsertsAndDeletes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.yaml")
	const text = `
name: users
sources:
  users: {fields: {id: int, city: string}, changes: upsert, key: [id]}
views:
  cities: select city, count(*) as users from users group by city
`
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	job := weirtest.Job(t, path)
	job.Push("users", weirtest.Record{Key: "a", Value: `{"id":1,"city":"Oslo"}`}, weirtest.Record{Key: "b", Value: `{"id":2,"city":"Oslo"}`})
	job.ExpectCurrent("cities", map[string]string{`{"city":"Oslo"}`: `{"city":"Oslo","users":2}`})
	job.Push("users", weirtest.Record{Key: "a", Value: `{"id":1,"city":"Rome"}`}, weirtest.Record{Key: "b"})
	job.ExpectCurrent("cities", map[string]string{`{"city":"Rome"}`: `{"city":"Rome","users":1}`})
}
