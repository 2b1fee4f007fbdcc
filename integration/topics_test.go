//go:build unix

package integration

import (
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestWaitsForMissingSource(t *testing.T) {
	s := newSite(t)
	a := s.instance("a", shop(totals))
	waiting := `wait.*` + regexp.QuoteMeta(s.prefix+"sales")
	p := a.start()
	p.awaitLog(waiting)
	p.stop()

	a.start().awaitLog(waiting)
	s.awaitNoTopic("sales")
	s.createTopic("sales", 1)
	s.send("sales", 0, sale(1, "apple", 1))
	s.eventually("shop.totals", latest, "apple 1")
}

func TestCreatesTopicsWithSafeSettings(t *testing.T) {
	s := newShop(t, 1)
	s.instance("a", shop(minutes, totals, `days: {from: sales, window: 24h, emit: updates, columns: {sold: sum(n)}}`)).drain()
	s.awaitPartitions("shop.shuffle", shards)
	s.awaitPartitions("shop.state", shards)
	for _, want := range []struct{ topic, setting, value string }{
		{"shop.shuffle", "cleanup.policy", "delete"},
		{"shop.shuffle", "retention.ms", "-1"},
		{"shop.shuffle", "retention.bytes", "-1"},
		{"shop.state", "cleanup.policy", "compact"},
		{"shop.totals", "cleanup.policy", "compact"},
		{"shop.days", "cleanup.policy", "compact,delete"},
		{"shop.days", "retention.ms", "691200000"}, // its length, and a week
		{"shop.minutes", "cleanup.policy", "delete"},
		{"shop.rejects", "cleanup.policy", "delete"},
	} {
		if got := s.topicSetting(want.topic, want.setting); got != want.value {
			t.Errorf("%s has %s=%s, want %s", want.topic, want.setting, got, want.value)
		}
	}
}

// createShopTopics does what an administrator would, where Weir may create nothing.
func (s *site) createShopTopics() {
	s.createTopic("shop.shuffle", shards, "retention.ms=-1")
	s.createTopic("shop.state", shards, "cleanup.policy=compact", "retention.ms=-1")
	s.createTopic("shop.minutes", 3)
	s.createTopic("shop.totals", 2, "cleanup.policy=compact")
	s.createTopic("shop.rejects", 1)
}

func TestUsesAnAdministratorsTopics(t *testing.T) {
	s := newShop(t, 1)
	s.createShopTopics()
	s.send("sales", 0, sale(1, "apple", 1), sale(2, "pear", 2))
	closeShop(s.instance("a", shop(minutes, totals)))
	s.awaitPartitions("shop.minutes", 3)
}

func TestRefusesTopicSettingsThatLoseData(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, topic string
		settings    []string
		named       string
	}{
		{"changelog not compacted", "shop.state", []string{"cleanup.policy=delete"}, "cleanup.policy"},
		{"changelog also deleted", "shop.state", []string{"cleanup.policy=compact,delete", "retention.ms=86400000"}, "cleanup.policy"},
		{"shuffle with retention", "shop.shuffle", []string{"retention.ms=86400000"}, "retention.ms"},
		{"shuffle with a size limit", "shop.shuffle", []string{"retention.ms=-1", "retention.bytes=1000000"}, "retention.bytes"},
		{"shuffle compacted", "shop.shuffle", []string{"retention.ms=-1", "cleanup.policy=compact"}, "cleanup.policy"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newShop(t, 1)
			s.createTopic(c.topic, shards, c.settings...)
			s.instance("a", shop(totals)).command("run").expectExit(1, c.topic, c.named)
		})
	}
}

func TestRejectsKeepTheOriginalRecord(t *testing.T) {
	s := newShop(t, 2)
	const key, notJSON, notInt = "till\x00\xff", "\xfe{not json", `{"ts":2,"item":"pear","n":"many"}`
	overflows := sale(3, "plum", 1<<62)
	for _, value := range []string{sale(1, "apple", 1), notJSON, notInt, overflows} {
		s.produce(s.client, &kgo.Record{Topic: s.prefix + "sales", Partition: 1, Key: []byte(key), Value: []byte(value),
			Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("\x01\x02")}}})
	}
	s.instance("a", shop(totals, `doubled: {from: sales, columns: {sold: sum(n * 2)}}`)).drain()

	s.expect("shop.totals", latest, "apple 1", "plum 4611686018427387904")
	s.expect("shop.doubled", latest, "2")
	s.expect("shop.rejects", rejects, "decode sales 1/1 "+notJSON, "decode sales 1/2 "+notInt, "eval doubled 1/3 "+overflows)
	for _, r := range s.read("shop.rejects") {
		if string(r.Key) != key || header(r, "trace") != "\x01\x02" || header(r, "weir-topic") != s.prefix+"sales" {
			t.Errorf("the reject of %q has key %q and headers %q", r.Value, r.Key, r.Headers)
		}
		if why := header(r, "weir-error"); why == "" || string(r.Value) == notInt && !matches(`\bn\b.*many|many.*\bn\b`, why) {
			t.Errorf("the reject of %q is explained as %q", r.Value, why)
		}
	}
}

func TestReadsCommittedInputOnly(t *testing.T) {
	s := newShop(t, 1)
	s.begin("till", &kgo.Record{Topic: s.prefix + "sales", Value: []byte(sale(1, "apple", 1))})(kgo.TryCommit)
	s.begin("till", &kgo.Record{Topic: s.prefix + "sales", Value: []byte(sale(2, "apple", 10))})(kgo.TryAbort)
	s.instance("a", shop(totals)).drain()
	s.expect("shop.totals", latest, "apple 1")
}

// begin writes records in a transaction, and leaves it open until end is called.
func (s *site) begin(transactionalID string, records ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	s.Helper()
	producer := s.connect(kgo.TransactionalID(s.prefix+transactionalID), kgo.TransactionTimeout(5*patience))
	s.Cleanup(producer.Close)
	s.must(producer.BeginTransaction())
	s.produce(producer, records...)
	return func(how kgo.TransactionEndTry) {
		s.Helper()
		s.must(producer.EndTransaction(s.ctx, how))
	}
}
