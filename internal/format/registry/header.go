package registry

import "encoding/binary"

// HeaderBytes come before a record's data: a zero, then its schema's ID.
const HeaderBytes = 5

// AppendHeader appends the start of a record.
func AppendHeader(dst []byte, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), id)
}

// CutHeader splits a record, if it has a header.
func CutHeader(record string) (id uint32, data string, ok bool) {
	if len(record) < HeaderBytes || record[0] != 0 {
		return 0, record, false
	}
	return uint32(record[1])<<24 | uint32(record[2])<<16 | uint32(record[3])<<8 | uint32(record[4]), record[HeaderBytes:], true
}
