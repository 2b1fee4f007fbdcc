package lua

import "math"

func mathLibrary() *Table {
	rounding := func(round func(float64) float64) func(*Machine, []Value) {
		return func(m *Machine, args []Value) {
			v := m.numberAt(args, 0)
			if args[0].Kind != IntKind {
				v = asKey(Float(round(v.Float())))
			}
			m.push(v)
		}
	}
	extreme := func(sign int) func(*Machine, []Value) {
		return func(m *Machine, args []Value) {
			best := m.anyAt(args, 0)
			for _, v := range args[1:] {
				if m.compare(v, best) == sign {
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
			case args[0].Kind != IntKind:
				m.push(Float(math.Abs(v.Float())))
			case v.Int == math.MinInt64:
				m.fail("integer overflow in math.abs")
			default:
				m.push(Int(max(v.Int, -v.Int)))
			}
		},
		"fmod": func(m *Machine, args []Value) {
			switch a, b := m.numberAt(args, 0), m.numberAt(args, 1); {
			case args[0].Kind != IntKind || args[1].Kind != IntKind:
				m.push(Float(math.Mod(a.Float(), b.Float())))
			case b.Int == 0:
				m.fail("integer division by zero")
			default:
				m.push(Int(a.Int % b.Int))
			}
		},
		"modf": func(m *Machine, args []Value) {
			x := m.numberAt(args, 0).Float()
			switch whole := math.Trunc(x); {
			case args[0].Kind == IntKind:
				m.push(args[0], Float(0))
			case whole == x: // also if it is infinite
				m.push(asKey(Float(whole)), Float(0))
			default:
				m.push(asKey(Float(whole)), Float(x-whole))
			}
		},
		"ult": func(m *Machine, args []Value) { m.push(Bool(uint64(m.intAt(args, 0)) < uint64(m.intAt(args, 1)))) },
		"log": func(m *Machine, args []Value) {
			x, natural := m.numberAt(args, 0).Float(), double{high: 1}
			if at(args, 1).Kind == NilKind {
				m.push(Float(logarithm(x, natural)))
				return
			}
			switch base := m.numberAt(args, 1).Float(); base {
			case 2:
				m.push(Float(logarithm(x, ln2)))
			case 10:
				m.push(Float(logarithm(x, ln10)))
			default:
				m.push(Float(logarithm(x, natural) / logarithm(base, natural)))
			}
		},
		"atan": func(m *Machine, args []Value) {
			y, x := m.numberAt(args, 0).Float(), 1.0
			if at(args, 1).Kind != NilKind {
				x = m.numberAt(args, 1).Float()
			}
			m.push(Float(math.Copysign(math.Atan2(y, x), y))) // Go loses the sign where y/x underflows
		},
		"tointeger": func(m *Machine, args []Value) {
			v := m.anyAt(args, 0)
			if v.Kind == StringKind {
				m.spend(len(v.Text))
				v = parseNumber(v.Text)
			}
			if n, ok := v.Whole(); ok {
				m.push(Int(n))
			} else {
				m.push(Value{})
			}
		},
		"type": func(m *Machine, args []Value) {
			m.push(map[Kind]Value{IntKind: String("integer"), FloatKind: String("float")}[m.anyAt(args, 0).Kind])
		},
	}
	const pi = float64(math.Pi) // rounded, as C divides by it
	for name, fn := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "sin": math.Sin, "cos": math.Cos, "tan": math.Tan,
		"exp": func(x float64) float64 { return double{high: x}.exp() },
		"rad": func(x float64) float64 { return x * (pi / 180) },
		"deg": func(x float64) float64 { return x * (180 / pi) },
		// Go's Asin and Acos lose digits near 1, which is where distances on a globe need them.
		"asin": func(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) },
		"acos": func(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) },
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
