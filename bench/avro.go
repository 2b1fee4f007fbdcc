package main

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// avroSchemaFile lies beside the job.
const avroSchemaFile = "call.avsc"

func avroSchema() string {
	var fields []string
	for f := range fieldCount {
		kind := `"long"`
		if f.isText() {
			kind = `"string"`
		} else if f == fieldTS {
			kind = `{"type": "long", "logicalType": "timestamp-millis"}`
		}
		fields = append(fields, fmt.Sprintf(`{"name": "%s", "type": %s}`, f, kind))
	}
	return `{"type": "record", "name": "Call", "fields": [` + strings.Join(fields, ", ") + "]}\n"
}

// appendAvro writes a call as the Schema Registry's serializers do: a zero, the schema's ID, then the fields.
func appendAvro(b []byte, c *call) []byte {
	b = append(b, 0, 0, 0, 0, 1)
	for f := range fieldCount {
		if !f.isText() {
			b = binary.AppendVarint(b, c.number(f))
			continue
		}
		text := c.appendField(make([]byte, 0, 32), f)
		b = append(binary.AppendVarint(b, int64(len(text))), text...)
	}
	return b
}
