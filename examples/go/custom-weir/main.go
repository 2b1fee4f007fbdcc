// Custom-weir is the weir command with a function, an aggregate and a processor of its own, which job.yaml uses.
package main

import (
	"errors"
	"maps"
	"math"
	"net/netip"
	"net/url"
	"slices"

	"github.com/weir/weir"
)

func main() { weir.Main(extensions()...) }

func extensions() []weir.Extension {
	return []weir.Extension{
		weir.Function("in_network", inNetwork),
		weir.Aggregate("geomean", logs.add, logs.merge, logs.finish),
		weir.Processor("query_parameters", queryParameters),
	}
}

func inNetwork(args struct{ Address, Network string }) (bool, error) {
	address, addressErr := netip.ParseAddr(args.Address)
	network, networkErr := netip.ParsePrefix(args.Network)
	return network.Contains(address), errors.Join(addressErr, networkErr)
}

// logs is the state of a geometric mean.
type logs struct {
	Sum   float64
	Count int
}

func (l logs) add(x float64) (logs, error) {
	if x <= 0 {
		return l, errors.New("a geometric mean needs positive numbers")
	}
	return logs{l.Sum + math.Log(x), l.Count + 1}, nil
}

func (l logs) merge(other logs) (logs, error) {
	return logs{l.Sum + other.Sum, l.Count + other.Count}, nil
}

func (l logs) finish() (float64, error) { return math.Exp(l.Sum / float64(l.Count)), nil }

type parameter struct{ Parameter, Value string }

// queryParameters makes a row for each parameter of the field url.
func queryParameters(in struct{ URL string }, emit func(parameter)) error {
	parsed, err := url.Parse(in.URL)
	if err != nil {
		return err
	}
	query := parsed.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		emit(parameter{name, query.Get(name)})
	}
	return nil
}
