package engine_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// An outcome is a run's rows and rejects, a line each and in no order.
type outcome struct{ rows, rejects []string }

const noKey = "-"

func (o *outcome) row(n *modelNode, key, value string) {
	o.rows = append(o.rows, fmt.Sprintf("%s: %s => %s", n.name, key, value))
}

// reject notes a record by its origin, or a result row by its key.
func (o *outcome) reject(node, reason, what string) {
	o.rejects = append(o.rejects, fmt.Sprintf("%s rejects as %s: %s", node, reason, what))
}

func showOrigin(source string, partition, index int, text string) string {
	return fmt.Sprintf("%s/%d/%d %s", source, partition, index, text)
}

func showValue(v modelValue, zone *time.Location) string {
	switch v := v.(type) {
	case time.Time:
		return fmt.Sprintf("%q", v.In(zone).Format(time.RFC3339Nano))
	case string:
		return fmt.Sprintf("%q", v)
	case float64:
		return fmt.Sprintf("%.11g", v+0) // adding drops the sign of a negative zero
	}
	return fmt.Sprint(v)
}

func showRow(fields []modelField, row modelRow, zone *time.Location) string {
	var members []string
	for _, f := range fields {
		members = append(members, f.name+"="+showValue(row[f.name], zone))
	}
	return "{" + strings.Join(members, " ") + "}"
}

// showJSON writes an object as showRow does, with the members that it has and in their order.
func showJSON(fields []modelField, object []byte) string {
	if !json.Valid(object) || object[0] != '{' {
		return fmt.Sprintf("not an object: %q", object)
	}
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	next := func() json.Token {
		token, _ := decoder.Token() // it is valid
		return token
	}
	var members []string
	for next(); decoder.More(); {
		name, v := next(), modelValue(nil)
		_ = decoder.Decode(&v) // likewise
		isFloat := func(f modelField) bool { return f.name == name && (f.kind == floatKind || f.kind == ratioKind) }
		if number, ok := v.(json.Number); ok && slices.ContainsFunc(fields, isFloat) {
			v, _ = number.Float64()
		}
		members = append(members, fmt.Sprint(name, "=", showValue(v, nil)))
	}
	return "{" + strings.Join(members, " ") + "}"
}

// compareLines names the first few lines that the engine has more or less often than the model.
func compareLines(got, want []string) error {
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	var differences []error
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[line] != 0 && len(differences) < 12 {
			differences = append(differences, fmt.Errorf("%+d %s", surplus[line], line))
		}
	}
	return errors.Join(differences...)
}

func (o *outcome) differsFrom(want outcome) error {
	return errors.Join(compareLines(o.rows, want.rows), compareLines(o.rejects, want.rejects))
}
