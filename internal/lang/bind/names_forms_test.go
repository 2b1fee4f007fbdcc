package bind

import (
	"testing"

	"github.com/weir/weir/internal/lang/syntax"
)

func TestFormsAreNamedAsInDuckDB(t *testing.T) {
	for text, want := range map[string]string{
		"j->'a'->>'b'":                     "((j -> 'a') ->> 'b')",
		"l[:2]":                            "l[:2]",
		"s !~* 'a'":                        "(NOT regexp_matches(s, 'a', 'i'))",
		"s glob 'a'":                       "(s ~~~ 'a')",
		"date '2024-01-01'":                "CAST('2024-01-01' AS date)",
		"json '1'":                         `CAST('1' AS "json")`,
		"interval (i) days":                "to_days(CAST(trunc(CAST(i AS DOUBLE)) AS INTEGER))",
		"extract(years from ts)":           "date_part('YEAR', ts)",
		"extract(dow from ts)":             "date_part('dow', ts)",
		"substring(s for 2)":               `"substring"(s, 1, 2)`,
		"list_filter(l, lambda x, k: k>1)": "list_filter(l, (lambda x, k: (k > 1)))",
		"[x+1 for x in l]":                 "list_apply(l, (lambda x: (x + 1)))",
	} {
		n, err := syntax.ParseExpression(text)
		if err != nil {
			t.Fatal(err)
		}
		b := binder{Query: &Query{Text: text}}
		if got := b.spell(n, nil); got != want {
			t.Errorf("%s is named %s, want %s", text, got, want)
		}
	}
}
