package table_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/table"
)

type transfer struct{ From, To, Cents int }

// books has the sum of all balances, which is always 0, and of all credits, which shows how far the dataflow has come.
type books struct{ Total, Moved int }

func audit(transfers weir.Stream[transfer]) table.Table[weir.Pair[string, books]] {
	credits := table.Totals(weir.Map(transfers, func(t transfer) (ints, error) { return ints{Key: t.To, Value: t.Cents}, nil }), "credits", add)
	debits := table.Totals(weir.Map(transfers, func(t transfer) (ints, error) { return ints{Key: t.From, Value: t.Cents}, nil }), "debits", add)
	balances := table.Map(table.FullJoin(credits, debits, "balances"), func(j weir.Joined[int, *int, *int]) (weir.Pair[string, books], error) {
		credit, debit := max(orMinus(j.Left), 0), max(orMinus(j.Right), 0)
		return weir.Pair[string, books]{Key: "bank", Value: books{credit - debit, credit}}, nil
	})
	return table.Reduce(balances, "books", func(a, b books) (books, error) { return books{a.Total + b.Total, a.Moved + b.Moved}, nil })
}

func randomTransfers(random *rand.Rand, n int) (all []transfer, moved int) {
	for range n {
		all = append(all, transfer{random.IntN(30), random.IntN(30), 1 + random.IntN(1000)})
		moved += all[len(all)-1].Cents
	}
	return all, moved
}

// Transfers go on arriving while earlier ones are on their way through the shards.
func TestTheBanksTotalIsNeverWrong(t *testing.T) {
	t.Setenv("WEIR_SHARDS", "3")
	t.Setenv("WEIR_COMMIT_INTERVAL", "10ms")
	all, moved := randomTransfers(rand.New(rand.NewPCG(1, 1)), 2000)
	prefixes, sum := map[int]bool{}, 0
	for _, one := range all {
		sum += one.Cents
		prefixes[sum] = true
	}
	flow, transfers, written := weir.New("bank"), make(chan transfer), make(chan struct{}, len(all))
	var last books
	table.ToFunc(audit(weir.FromChannel(flow, transfers)), func(_ string, b *books) error {
		if last = *b; b.Total != 0 || !prefixes[b.Moved] {
			t.Errorf("%+v was never true", *b)
		}
		written <- struct{}{}
		return nil
	})
	flow.OnReject(func(r weir.Reject) { t.Error(r.Cause) })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go func() {
		defer close(transfers)
		for i, one := range all {
			select {
			case transfers <- one:
			case <-ctx.Done():
			}
			if i%100 == 99 { // so that there are at least twenty rows
				select {
				case <-written:
				case <-ctx.Done():
				}
			}
		}
	}()
	if err := flow.Run(ctx); err != nil || last.Moved != moved {
		t.Errorf("the run ended with %v at %+v, want %d moved", err, last, moved)
	}
}

func useKafka(t *testing.T) (must func(error)) {
	t.Setenv("WEIR_BROKERS", strings.Join(kafkatest.Brokers(t), ","))
	t.Setenv("WEIR_PREFIX", kafkatest.Prefix(t))
	t.Setenv("WEIR_STATE_DIR", t.TempDir())
	t.Setenv("WEIR_HTTP_ADDR", "127.0.0.1:0")
	t.Setenv("WEIR_LOG_LEVEL", "error")
	t.Setenv("WEIR_SHARDS", "2")
	return func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Each round restarts the bank, and reads its topic back as a table. The last adds a step, which gets the rows so far.
func TestTheBankOnKafka(t *testing.T) {
	must := useKafka(t)
	watch := func(all table.Table[weir.Pair[string, books]], last *books) {
		table.ToFunc(all, func(_ string, b *books) error {
			if b == nil || b.Total != 0 {
				t.Errorf("%+v was never true", b)
			} else {
				*last = *b
			}
			return nil
		})
	}
	random, want := rand.New(rand.NewPCG(2, 2)), books{}
	var added, read books
	for round := range 3 {
		if round < 2 {
			all, moved := randomTransfers(random, 500)
			writer := weir.New("writer")
			weir.FromSlice(writer, all).ToTopic("transfers")
			must(writer.Run(t.Context()))
			want.Moved += moved
		}
		bank := weir.New("bank")
		audited := audit(weir.FromTopic[transfer](bank, "transfers"))
		if table.ToTopic(audited, "books"); round == 2 {
			watch(audited, &added)
		}
		must(bank.Drain(t.Context()))
	}
	reader := weir.New("reader")
	watch(table.FromTopic[string, books](reader, "books"), &read)
	must(reader.Drain(t.Context()))
	if read != want || added != want {
		t.Errorf("the topic has %+v and the added step %+v, want %+v", read, added, want)
	}
}

// drainSums sums the values of a topic through the type V, and puts the sum in a map.
func drainSums[V any](t *testing.T, wrap func(int) V, unwrap func(V) int, into map[string]int) error {
	flow := weir.New("sums")
	wrapped := table.Map(table.FromTopic[int, int](flow, "in"), func(p ints) (weir.Pair[string, V], error) {
		return weir.Pair[string, V]{Key: "all", Value: wrap(p.Value)}, nil
	})
	sums := table.Reduce(wrapped, "sums", func(a, b V) (V, error) { return wrap(unwrap(a) + unwrap(b)), nil })
	table.ToFunc(sums, func(key string, v *V) error {
		into[key] = unwrap(*v)
		return nil
	})
	return flow.Drain(t.Context())
}

func TestRowsAreTakenBackAfterTheirTypeHasGainedAField(t *testing.T) {
	must := useKafka(t)
	write := func(pairs ...ints) {
		writer := weir.New("writer")
		weir.FromSlice(writer, pairs).ToTopic("in")
		must(writer.Run(t.Context()))
	}
	type before struct{ N int }
	type after struct{ N, Added int }
	sums := map[string]int{}
	write(ints{Key: 1, Value: 10}, ints{Key: 2, Value: 20})
	must(drainSums(t, func(n int) before { return before{n} }, func(v before) int { return v.N }, sums))
	write(ints{Key: 1, Value: 1})
	must(drainSums(t, func(n int) after { return after{n, 1} }, func(v after) int { return v.N }, sums))
	if sums["all"] != 21 {
		t.Errorf("the sum is %d, want 21", sums["all"])
	}
}
