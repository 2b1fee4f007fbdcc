package send_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func (s *receiver) messages() (texts []string) {
	for _, body := range s.taken() {
		texts = append(texts, gjson.Get(body, "text").Str)
	}
	return texts
}

func TestSlackGetsReadableMessagesAtItsPace(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, nil)
	r := newRig(t, alertNodes+`{slack: "${URL}", mention: "<!here>"}`, hook.URL)
	const shop = `"<!channel> &\n@everyone"`
	r.write(alertRow(shop, "firing", 9), alertRow(shop, "resolved", 1))
	r.drain()
	row := r.options.Prefix + "shop.out: shop=&lt;!channel&gt; &amp; @\u200beveryone, window_start=2025-03-01T09:00:00Z, window_end=2025-03-01T09:01:00Z, "
	r.equal(hook.messages(), "<!here> FIRING "+row+"sold=9", "RESOLVED "+row+"sold=1")
	if got := hook.all(); got[1].at.Sub(got[0].at) < time.Second {
		t.Errorf("the messages came %v apart", got[1].at.Sub(got[0].at))
	}
}

func TestSlacksTextIsEscapedAfterItsExpressionAndCut(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, nil)
	r := newRig(t, streamNodes+`{slack: "${URL}", text: "'*' || replace(item, '(', '<') || '*'"}`, hook.URL)
	r.write(`{"item":"(@U123> me@here.example"}`, `{"item":null}`, `{"item":"`+strings.Repeat("é", 50_000)+`"}`)
	r.drain()
	r.equal(hook.messages(), "*&lt;@U123&gt; me@here.example*", "*"+strings.Repeat("é", 3799)+"…")
}

func TestABurstIsOneSummaryThatKeepsWhatFires(t *testing.T) {
	t.Parallel()
	calls := 0
	hook := newReceiver(t, func(http.Header, request) (int, string) {
		if calls++; calls == 1 {
			return http.StatusGone, "channel_is_archived"
		}
		return http.StatusOK, "ok"
	})
	r := newRig(t, alertNodes+`{slack: "${URL}", text: "shop || ' ' || alert_state"}`, hook.URL)
	rows := []string{alertRow(`"first"`, "firing", 9)}
	for i := range 20_000 { // more than one run
		rows = append(rows, alertRow(fmt.Sprintf(`"s%d"`, i), "firing", 9), alertRow(fmt.Sprintf(`"s%d"`, i), "resolved", 1))
	}
	r.write(rows...)
	r.drain()
	got := hook.messages()
	if len(got) != 1 {
		t.Fatalf("got %d messages", len(got))
	}
	lines := strings.Split(got[0], "\n")
	r.equal([]string{lines[0], lines[len(lines)-1]}, r.options.Prefix+"shop.out: 40001 rows (20001 firing, 20000 ended)", "… and 39981 more, in the topic "+r.topic())
	r.equal(slices.DeleteFunc(lines[1:], func(line string) bool { return !strings.HasSuffix(line, "firing") }), "• first firing")
}

func TestSlackGetsOnlyTheFinalRowsOfWindows(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t, func(_ http.Header, got request) (int, string) {
		if strings.Contains(got.body, "13") {
			return http.StatusBadRequest, "invalid_payload"
		}
		return http.StatusOK, "ok"
	})
	r := newRig(t, `
reports:
  out: {from: sales, window: 1m, emit: updates, columns: {sold: sum(n)}, send: {slack: "${URL}", text: sold}}`, hook.URL)
	const key = `{"window_start":"2025-03-01T09:00:00Z"} => `
	r.write(key+`{"sold":1}`, "final "+key+`{"sold":13}`, "final "+key+`{"sold":2}`)
	r.drain()
	r.equal(hook.messages(), "2")
	r.equal(r.rejects(), `send slack: status 400 Bad Request: invalid_payload {"sold":13}`)
}
