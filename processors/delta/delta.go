// Package delta is what the operators of changing views stand on. Each of those is a package below it.
//
// They take and give changes: rows with a weight, which is negative for a retraction. A Sender encodes them for the
// shuffle. On the shard, an Instance queues them until their tick is complete, adds up those that are equal, and hands
// them to the operator's Handler one key at a time. docs/architecture.md has the protocol of ticks.
//
// Every key of an operator's State starts with the key of its exchange.
package delta

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// Keyed is the base of an operator that takes changes. It lacks only Open.
type Keyed struct {
	plan.Keyed
	// Route has the places in a key of the fields that choose its shard. Nil is all of them.
	Route []int
	// ByRow makes a row its own key, in place of the exchange's.
	ByRow bool
	// Retracts says that the operator may take back a row that it has given.
	Retracts bool
}

// Timing implements plan.Operator.
func (k *Keyed) Timing() plan.Timing {
	return plan.Timing{Timeless: true, Ticks: true, Retracts: k.Retracts, BuiltTogether: true}
}

// Describe implements plan.Origin.
func (k *Keyed) Describe() []string {
	switch first := k.From[0]; {
	case !slices.ContainsFunc(k.From, func(x *plan.Exchange) bool { return !x.Local }):
		return []string{k.Text + ", without a shuffle"}
	case k.ByRow:
		return []string{"shuffles changes by all their fields", k.Text}
	default:
		return []string{"shuffles changes by " + plan.List(first.Key, (*expr.Expr).Text, "one group"), k.Text}
	}
}

// Fingerprint implements plan.Operator. Rows are stored without a schema, so it covers their fields.
func (k *Keyed) Fingerprint(j *plan.Job, s *plan.Stage) uint64 {
	parts := []string{s.Node, k.Identity, j.Zone.String(), fmt.Sprint(k.Revision, k.Route, k.Route == nil, k.ByRow)}
	for _, exchange := range k.From {
		parts = append(parts, fmt.Sprint(plan.Fingerprint(exchange.Lineage()...), exchange.Local))
		for _, key := range exchange.Key {
			parts = append(parts, key.Canonical())
		}
		for _, field := range exchange.Fields {
			parts = append(parts, field.Canonical+field.Type.String())
		}
	}
	return plan.Fingerprint(parts...)
}

// Layout implements operator.Operator.
func (*Keyed) Layout() shuffle.NodeLayout { return shuffle.NodeLayout{} }

// Begun implements operator.Operator.
func (*Keyed) Begun(int64, func(*plan.Stage) int64) int64 { return shuffle.Never }

// NewSender implements operator.Operator. A change's body is its row.
func (k *Keyed) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	s := NewSender(k, env, graph)
	for side := range k.From {
		e := s.NewEdge(side)
		e.Each(func(row int32) { e.Send(row, side, e.AppendRow(e.Body(), row)) })
	}
	return s
}

// ShardOf returns the shard of a key, or of any bytes that start with one. It is the same for all operators, so
// that rows which are on the shard of their next key can stay there. This is a stored format.
func (k *Keyed) ShardOf(key []byte, shards int) int {
	var buffer [8][]byte
	fields, size := k.appendFields(buffer[:0], key)
	return k.shardOf(key[:size], fields, shards)
}

// CutKey splits bytes that start with a key.
func (k *Keyed) CutKey(whole []byte) (key, rest []byte) {
	var buffer [8][]byte
	_, size := k.appendFields(buffer[:0], whole)
	return whole[:size], whole[size:]
}

func (k *Keyed) appendFields(dst [][]byte, key []byte) (fields [][]byte, size int) {
	r := wire.NewReader(key)
	for i := 0; k.ByRow && i < len(k.From[0].Fields); i++ {
		batch.SkipValue(&r, k.From[0].Fields[i].Type)
	}
	for _, e := range k.From[0].Key {
		dst = append(dst, keyspace.CutField(&r, e.Type()))
	}
	return dst, len(key) - len(r.Rest())
}

func (k *Keyed) shardOf(key []byte, fields [][]byte, shards int) int {
	switch len(k.Route) {
	case 0:
		if k.Route != nil {
			key = nil
		}
	case 1:
		key = fields[k.Route[0]]
	default:
		var buffer [8][]byte
		routed := buffer[:0]
		for _, place := range k.Route {
			routed = append(routed, fields[place])
		}
		key = bytes.Join(routed, nil)
	}
	return shuffle.ShardOf(0, key, shards)
}
