package lua

import (
	"fmt"
	"slices"
)

// The limits of one run.
const (
	MaxSteps = 5_000_000 // a step is a token of a statement, or as much work in a library
	MaxBytes = 32 << 20  // all that is allocated, though some may be garbage by then
	maxCalls = 200
	maxStack = 100_000

	// What things are counted as, which is the same on any processor.
	valueBytes, objectBytes = 64, 96
)

// An Error is a fault in a script, found when it is compiled or run.
type Error struct {
	Line    int
	Offset  int // in the source, of a fault in its syntax
	Message string

	thrown  Value // that pcall returns
	isLimit bool  // pcall does not catch it
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// A Machine runs a Program any number of times, and keeps nothing from one run to the next.
type Machine struct {
	program   *Program
	main      function
	globals   Table
	stack     []Value // arguments and results on their way
	frames    []*frame
	depth     int
	protected int // calls of pcall under way

	steps, bytes, line int
}

// A function is native, or else has code. A native one pushes its results.
type function struct {
	native   func(m *Machine, args []Value)
	code     *prototype
	upvalues []*Value
}

type prototype struct {
	parameters []*local
	variadic   bool
	slots      int
	body       statement
}

// A frame is one call of a function. A local lives in slots, or in cells if a closure has captured it.
type frame struct {
	*Machine
	slots    []Value
	cells    []*Value
	upvalues []*Value
	varargs  []Value
	label    string // of the goto under way
}

// NewMachine returns a machine for one goroutine.
func (p *Program) NewMachine() *Machine { return &Machine{program: p, main: function{code: p.main}} }

// Run gives the program its argument. If it returns a function, that is given the argument in turn.
// The results are valid until the next run.
func (m *Machine) Run(argument Value) ([]Value, error) {
	m.globals.Reset()
	clear(m.stack)
	m.stack, m.depth, m.protected, m.steps, m.bytes, m.line = m.stack[:0], 0, 0, MaxSteps, MaxBytes, 1
	if err := catch(func() {
		m.push(argument)
		m.call(&m.main, 0)
		if len(m.stack) == 1 && m.stack[0].Kind == FunctionKind {
			returned := m.stack[0].fn
			m.stack[0] = argument
			m.call(returned, 0)
		}
	}); err != nil {
		return nil, err
	}
	return m.stack, nil
}

// Work is what the last run cost, in steps. Memory counts too, since filling it takes time.
func (m *Machine) Work() int { return MaxSteps - m.steps + (MaxBytes-m.bytes)/8 }

func catch(run func()) (err *Error) {
	defer func() {
		if caught := recover(); caught != nil {
			var ours bool
			if err, ours = caught.(*Error); !ours {
				panic(caught)
			}
		}
	}()
	run()
	return nil
}

func (m *Machine) fail(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	m.spend(100) // unwinding is slow, and pcall can repeat it
	m.allocate(len(message))
	panic(&Error{Line: m.line, Message: message, thrown: String(message)})
}

func (m *Machine) exceed(format string, limit int) {
	panic(&Error{Line: m.line, Message: fmt.Sprintf(format, limit), isLimit: true})
}

func (m *Machine) spend(steps int) {
	if m.steps -= steps; m.steps < 0 {
		m.exceed("the script took more than %d steps for one row", MaxSteps)
	}
}

// scan pays for reading through bytes.
func (m *Machine) scan(bytes int) { m.spend(bytes / 32) }

// allocate is called before the memory is taken.
func (m *Machine) allocate(bytes int) {
	if m.bytes -= bytes; m.bytes < 0 {
		m.exceed("the script allocated more than %d MiB for one row", MaxBytes>>20)
	}
}

func (m *Machine) push(values ...Value) {
	if m.spend(len(values)); len(m.stack)+len(values) > maxStack {
		m.exceed("more than %d values are passed at once", maxStack)
	}
	m.stack = append(m.stack, values...)
}

// pop removes the values from base on, and returns the first.
func (m *Machine) pop(base int) Value {
	first := at(m.stack, base)
	m.stack = m.stack[:base]
	return first
}

func at(values []Value, i int) Value {
	if i < len(values) {
		return values[i]
	}
	return Value{}
}

// call replaces the arguments, which are on the stack from base on, with the results.
func (m *Machine) call(fn *function, base int) {
	if m.depth++; m.depth > maxCalls {
		m.exceed("calls are nested more than %d deep", maxCalls)
	}
	if top := len(m.stack); fn.native != nil {
		fn.native(m, m.stack[base:top:top])
		m.stack = append(m.stack[:base], m.stack[top:]...)
	} else {
		m.enter(fn, base)
	}
	m.depth--
}

func (m *Machine) enter(fn *function, base int) {
	for len(m.frames) < m.depth {
		m.frames = append(m.frames, &frame{Machine: m})
	}
	f, code, line := m.frames[m.depth-1], fn.code, m.line
	m.spend(code.slots)
	f.slots, f.cells = slices.Grow(f.slots[:0], code.slots)[:code.slots], slices.Grow(f.cells[:0], code.slots)[:code.slots]
	clear(f.slots)
	clear(f.cells)
	f.upvalues, f.varargs = fn.upvalues, f.varargs[:0]
	for i, parameter := range code.parameters {
		f.declare(parameter, at(m.stack, base+i))
	}
	if extra := m.stack[min(base+len(code.parameters), len(m.stack)):]; code.variadic {
		m.allocate(valueBytes * len(extra))
		f.varargs = append(f.varargs, extra...)
	}
	m.stack = m.stack[:base]
	code.body(f)
	m.line = line
}

// callable describes the value, if it cannot be called, by its name in the source.
func (m *Machine) callable(v Value, name string) *function {
	if v.Kind != FunctionKind {
		m.fail("attempt to call a %s value%s", v.Kind, name)
	}
	return v.fn
}

// apply calls a function for its first result.
func (m *Machine) apply(fn Value, args ...Value) Value {
	base := len(m.stack)
	m.push(args...)
	m.call(m.callable(fn, ""), base)
	return m.pop(base)
}

func (m *Machine) index(v, key Value, name string) Value {
	switch m.scan(len(key.Text)); v.Kind {
	case TableKind:
		return v.Table.get(key)
	case StringKind:
		return m.program.strings.get(key)
	}
	m.fail("attempt to index a %s value%s", v.Kind, name)
	return Value{}
}

// declare makes a new variable, which closures made from now on share.
func (f *frame) declare(l *local, v Value) {
	if f.slots[l.slot], f.cells[l.slot] = v, nil; l.captured {
		f.cell(l)
	}
}

func (f *frame) cell(l *local) *Value {
	if f.cells[l.slot] == nil {
		f.allocate(valueBytes)
		f.cells[l.slot] = new(f.slots[l.slot])
	}
	return f.cells[l.slot]
}

func (f *frame) variable(l *local) *Value {
	if l.captured {
		return f.cell(l)
	}
	return &f.slots[l.slot]
}
