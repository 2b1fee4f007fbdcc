package main

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestGuessesFromTopicsAndTheirKeys(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "p-pay-eu", "p-pay-us", "p-db.public.lines"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, r := range [][3]string{
		{"p-pay-eu", `{"shop":1}`, `{"n":1}`}, {"p-pay-eu", `{"shop":2}`, `{"n":2}`}, {"p-pay-us", `{"shop":2}`, `{"n":4}`},
		{"p-db.public.lines", `{"order":1,"line":2}`, `{"before":null,"after":{"id":9,"order":1,"line":2},"source":{},"op":"c"}`},
	} {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: r[0], Key: []byte(r[1]), Value: []byte(r[2])}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	env := []string{"WEIR_BROKERS=" + cluster.ListenAddrs()[0], "WEIR_PREFIX=p-"}
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"sql", "--format", "csv", `select "$topic", shop, n from "pay-*" order by n`}, "pay-eu,1,1\npay-eu,2,2\npay-us,2,4"},
		{[]string{"init", "pay-*"}, `topic: "pay-*"` + "\n    format: json\n    key_format: json\n    fields:\n      n: int\n      shop: {type: int, from: \"$key.shop\"}"},
		{[]string{"init", "db.public.lines"}, "  lines:\n    topic: db.public.lines\n    format: json\n    changes: debezium\n    key: [order_, line]\n"},
	} {
		if stdout, stderr, code := output(t, command(t, env, c.args...)); code != 0 || !strings.Contains(stdout, c.want) || strings.Contains(stderr, "guessed") {
			t.Errorf("%q exits with %d:\n%s\n%s\nwant\n%s", c.args, code, stdout, stderr, c.want)
		}
	}
}
