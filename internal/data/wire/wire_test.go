package wire

import (
	"encoding/binary"
	"testing"
)

func FuzzUvarint(f *testing.F) {
	for shift := range 64 {
		number := binary.AppendUvarint(nil, 0xDEADBEEFCAFEF00D>>shift)
		f.Add(number)
		f.Add(number[:len(number)-1])
		f.Add(append(number, "\xff and more behind it"...))
	}
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, b []byte) {
		r := NewReader(b)
		got := r.Uvarint()
		want, size := binary.Uvarint(b)
		if got != want || (r.Err() == nil) != (size > 0) || size > 0 && len(r.Rest()) != len(b)-size {
			t.Errorf("%x reads as %d with %d bytes left (%v), want %d of %d bytes", b, got, len(r.Rest()), r.Err(), want, size)
		}
	})
}
