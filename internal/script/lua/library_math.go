package lua

import "math"

func mathLibrary() *Table {
	rounding := func(round func(float64) float64) func(*Machine, []Value) {
		return func(m *Machine, args []Value) {
			v := m.numberAt(args, 0)
			if v.Kind == FloatKind {
				v = asKey(Float(round(v.Float())))
			}
			m.push(v)
		}
	}
	extreme := func(sign int) func(*Machine, []Value) {
		return func(m *Machine, args []Value) {
			best := m.numberAt(args, 0)
			for i := range args {
				if v := m.numberAt(args, i); m.compare(v, best) == sign {
					best = v
				}
			}
			m.push(best)
		}
	}
	library := natives{
		"floor": rounding(math.Floor), "ceil": rounding(math.Ceil), "min": extreme(-1), "max": extreme(1),
		"abs": func(m *Machine, args []Value) {
			switch v := m.numberAt(args, 0); {
			case v.Kind == FloatKind:
				m.push(Float(math.Abs(v.Float())))
			case v.Int == math.MinInt64:
				m.fail("integer overflow in math.abs")
			default:
				m.push(Int(max(v.Int, -v.Int)))
			}
		},
		"fmod": func(m *Machine, args []Value) {
			switch a, b := m.numberAt(args, 0), m.numberAt(args, 1); {
			case a.Kind == FloatKind || b.Kind == FloatKind:
				m.push(Float(math.Mod(a.Float(), b.Float())))
			case b.Int == 0:
				m.fail("integer division by zero")
			default:
				m.push(Int(a.Int % b.Int))
			}
		},
		"log": func(m *Machine, args []Value) {
			switch x := m.numberAt(args, 0).Float(); asKey(at(args, 1)) {
			case Value{}:
				m.push(Float(math.Log(x)))
			case Int(10):
				m.push(Float(log10(x)))
			default:
				m.push(Float(math.Log2(x) / math.Log2(m.numberAt(args, 1).Float())))
			}
		},
		"atan": func(m *Machine, args []Value) {
			m.push(Float(math.Atan2(m.numberAt(args, 0).Float(), m.numberAt(append(args, Int(1)), 1).Float())))
		},
		"tointeger": func(m *Machine, args []Value) {
			if n, ok := at(args, 0).Whole(); ok {
				m.push(Int(n))
			} else {
				m.push(Value{})
			}
		},
		"type": func(m *Machine, args []Value) {
			m.push(map[Kind]Value{IntKind: String("integer"), FloatKind: String("float")}[at(args, 0).Kind])
		},
	}
	for name, fn := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "exp": math.Exp, "sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos,
	} {
		library[name] = func(m *Machine, args []Value) { m.push(Float(fn(m.numberAt(args, 0).Float()))) }
	}
	t := library.table()
	t.AddField("pi", Float(math.Pi))
	t.AddField("huge", Float(math.Inf(1)))
	t.AddField("maxinteger", Int(math.MaxInt64))
	t.AddField("mininteger", Int(math.MinInt64))
	return t
}

// log10 is exact for powers of ten, which Go's is not.
func log10(x float64) float64 {
	if whole := math.Round(math.Log10(x)); math.Abs(whole) <= 308 && math.Pow10(int(whole)) == x {
		return whole
	}
	return math.Log10(x)
}
