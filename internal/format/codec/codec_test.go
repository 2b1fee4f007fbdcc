package codec

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

type key struct {
	Text  string
	Small int8
	Ratio float64
	At    time.Time
	Pair  [2]uint16
	Light float32
	Flag  bool
	Big   int
}

func (a key) compare(b key) int {
	flag := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(a.Text, b.Text), cmp.Compare(a.Small, b.Small), cmp.Compare(a.Ratio, b.Ratio), a.At.Compare(b.At),
		cmp.Compare(a.Pair[0], b.Pair[0]), cmp.Compare(a.Pair[1], b.Pair[1]), cmp.Compare(a.Light, b.Light), flag[a.Flag]-flag[b.Flag], cmp.Compare(a.Big, b.Big))
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func TestKeysSortAsTheirValues(t *testing.T) {
	keys, err := Keys[key]()
	if err != nil {
		t.Fatal(err)
	}
	r, minusZero := rand.New(rand.NewPCG(1, 2)), math.Copysign(0, -1)
	random := func() key {
		return key{
			oneOf(r, "", "\x00", "\x00\xff", "a", "a\x00", "a\x01", "\xff"), oneOf[int8](r, -128, -1, 0, 127),
			oneOf(r, math.Inf(-1), -1.5, minusZero, 0, 5e-324, math.Inf(1)),
			oneOf(r, time.Time{}, time.Unix(-1, 5), time.Unix(7, 0).UTC(), time.Unix(7, 0).In(time.FixedZone("", 3600)), time.Unix(7, 1)),
			[2]uint16{oneOf[uint16](r, 1, 256), oneOf[uint16](r, 0, 65535)}, oneOf(r, -2, -1, float32(minusZero), 0, 1), r.IntN(2) == 0, oneOf(r, math.MinInt, -1, 0, math.MaxInt),
		}
	}
	for range 20_000 {
		a, b := random(), random()
		for i := range r.IntN(8) { // so that later fields decide too
			reflect.ValueOf(&b).Elem().Field(i).Set(reflect.ValueOf(a).Field(i))
		}
		first, _ := keys.Append(nil, a)
		second, _ := keys.Append(nil, b)
		if got, want := bytes.Compare(first, second), a.compare(b); got != want {
			t.Fatalf("%v and %v compare as %d, want %d", a, b, got, want)
		}
		if back, err := keys.Decode(string(first)); err != nil || back.compare(a) != 0 {
			t.Fatalf("%v came back as %v, %v", a, back, err)
		}
	}
}

func stored[T any](t *testing.T, codec func() (Codec[T], error), v T, format, want string) {
	t.Helper()
	c, err := codec()
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := c.Append(nil, v)
	if got := hex.EncodeToString(encoded); err != nil || got != want || c.Format != format {
		t.Errorf("%v is the %q %s, %v; want the %q %s", v, c.Format, got, err, format, want)
	}
	if back, err := c.Decode(string(encoded)); err != nil || !reflect.DeepEqual(back, v) {
		t.Errorf("%v came back as %v, %v", v, back, err)
	}
}

func TestStoredBytesNeverChange(t *testing.T) {
	type id struct {
		A string
		B int16
	}
	stored(t, Keys[string], "a\x00", "string", "6100")
	stored(t, Keys[int], -2, "int64", "7ffffffffffffffe")
	stored(t, Keys[id], id{"a\x00", 1}, "{A string,B int16}", "6100ff00008001")
	stored(t, Keys[time.Time], time.Unix(1, 2).UTC(), "time", "800000000000000100000002")
	stored(t, Values[time.Duration], -2, "int", "03")
	stored(t, Values[float64], 1, "float", "3ff0000000000000")
	stored(t, Values[id], id{"\xff", 1}, "cbor struct", "a2614161ff614201")
	stored(t, Values[map[string]int], map[string]int{"b": 2, "a": 1, "c": 3}, "cbor map", "a3616101616202616303")
}

type (
	inner struct{ N int }
	rich  struct {
		inner
		At      time.Time
		Address netip.Addr
		Huge    *big.Int
		Secret  string `json:"-" cbor:"secret"`
		Sets    map[inner][]byte
		None    []int
		Empty   []int
		Maybe   *float32
	}
	tree    struct{ Children []tree }
	oneWay  struct{ N int }
	stamped struct {
		time.Time
		N int
	}
)

func (oneWay) MarshalBinary() ([]byte, error) { return nil, nil }

func TestValuesComeBackWhole(t *testing.T) {
	v := rich{inner{1}, time.Unix(1, 2).UTC(), netip.MustParseAddr("::1"), new(big.Int).Lsh(big.NewInt(1), 100), "s", map[inner][]byte{{2}: {3}}, nil, []int{}, new(float32(0))}
	c, err := Values[rich]()
	if err != nil {
		t.Fatal(err)
	}
	encoded, _ := c.Append(nil, v)
	if back, err := c.Decode(string(encoded)); err != nil || !reflect.DeepEqual(back, v) {
		t.Errorf("%v came back as %v, %v", v, back, err)
	}
	type later struct{ N, Added int }
	changed, _ := Values[later]()
	if back, err := changed.Decode(string(encoded)); err != nil || back != (later{N: 1}) || changed.Format != c.Format {
		t.Errorf("a later version of the struct read %v, %v", back, err)
	}
}

func refused[T any](t *testing.T, want string) {
	t.Helper()
	if _, err := Values[T](); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%v: got %v, want %q", reflect.TypeFor[T](), err, want)
	}
}

func TestTypesThatWouldLoseDataAreRefused(t *testing.T) {
	refused[[]map[string]*struct{ n int }](t, "unexported")
	refused[struct{ V any }](t, "interface")
	refused[struct{ F func() }](t, "cannot be stored")
	refused[tree](t, "contains itself")
	refused[oneWay](t, "not unmarshal")
	refused[stamped](t, "embeds time.Time")
	refused[map[*int]int](t, "cannot have a *int")
	refused[struct{ *inner }](t, "unexported")
	refused[struct {
		N int `json:"-"`
	}](t, `tagged "-"`)
	refused[struct {
		inner
		N int
	}](t, "two fields")
}
