// Package slack posts rows as messages to one of Slack's incoming webhooks.
package slack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/connect/send"
)

const (
	// messageEvery is Slack's limit for a webhook. After a summary, the rest of its burst gets longer to gather.
	messageEvery, summaryEvery = time.Second, 10 * time.Second
	// burstRows that wait at once become a summary, which shows summaryLines of them.
	burstRows, summaryLines = 4, 20
	// Slack splits a message at about 4,000 characters, and cuts it at 40,000, which these stay under even when escaped.
	messageRunes, lineRunes = 3800, 180
)

type slack struct {
	*send.Link
	*send.Client
	text *send.Content // nil for a description of the row

	// The rows that wait are counted, and only the last are kept.
	lines        []line
	rows, firing int

	posted time.Time
	quiet  time.Duration // after that
}

type line struct {
	row       *send.Row
	key, text string
	firing    bool
}

// Open implements send.Opener.
func Open(_ context.Context, l *send.Link) (send.Target, error) {
	text, err := l.NewContent()
	return &slack{Link: l, Client: l.NewClient(), text: text}, err
}

// Send posts at most one message, and only once it has seen all the rows that are there.
func (s *slack) Send(ctx context.Context, run *send.Run) (err error) {
	for _, row := range run.Rows {
		if row.Final || s.Output.Window == 0 { // a window's running rows would flood the channel
			s.add(row)
		}
	}
	run.Rows = nil
	if s.Term.Hurried() {
		s.quiet = messageEvery
	}
	if s.rows > 0 && run.CaughtUp && time.Since(s.posted) >= s.quiet {
		err = s.postNext(ctx)
	}
	run.Holding = s.rows > 0
	return err
}

func (s *slack) add(row *send.Row) {
	cells := s.Cells(row)
	l := line{row: row, key: s.KeyOf(cells), firing: s.Firing(cells)}
	if s.text == nil {
		l.text = s.describe(row, cells)
	} else if text, _, err := s.text.Text(row); err != nil {
		s.Refuse(row, err)
	} else {
		l.text = string(text)
	}
	if strings.TrimSpace(l.text) == "" {
		return
	}
	if s.rows++; l.firing {
		s.firing++
	}
	if s.lines = append(s.lines, l); len(s.lines) > summaryLines {
		dropped := s.leastTelling()
		s.lines = slices.Delete(s.lines, dropped, dropped+1)
	}
}

// leastTelling is the oldest line that a later one replaces, or else the oldest that tells of no alert that fires.
func (s *slack) leastTelling() int {
	for i, l := range s.lines {
		if s.Keyed && slices.ContainsFunc(s.lines[i+1:], func(later line) bool { return later.key == l.key }) {
			return i
		}
	}
	return max(slices.IndexFunc(s.lines, func(l line) bool { return !l.firing }), 0)
}

// describe gives, for example, "FIRING shop.failing: service=checkout, errors=12". The key comes first, since a line may be cut.
func (s *slack) describe(row *send.Row, cells []gjson.Result) string {
	var key, others []string
	for i, column := range s.Columns {
		pair := column.Name + "=" + strings.Join(strings.Fields(send.Text(cells[i])), " ")
		switch {
		case slices.Contains(s.Key, i):
			key = append(key, pair)
		case i != s.State && row.Value != nil:
			others = append(others, pair)
		}
	}
	state := ""
	if row.Value == nil {
		state = "GONE "
	} else if s.State >= 0 {
		state = strings.ToUpper(cells[s.State].Str) + " "
	}
	return state + s.node() + ": " + strings.Join(append(key, others...), ", ")
}

func (s *slack) node() string { return s.JobName() + "." + s.Output.Node }

func (s *slack) summary() string {
	text := fmt.Sprintf("%s: %d rows", s.node(), s.rows)
	if s.State >= 0 {
		text += fmt.Sprintf(" (%d firing, %d ended)", s.firing, s.rows-s.firing)
	}
	for _, l := range s.lines {
		text += "\n• " + send.Clip(l.text, lineRunes)
	}
	if more := s.rows - len(s.lines); more > 0 {
		text += fmt.Sprintf("\n… and %d more, in the topic %s", more, s.Term.Topic.Name)
	}
	return text
}

func (s *slack) postNext(ctx context.Context) error {
	shown, text, rows, firing, quiet := s.lines[:1], send.Clip(s.lines[0].text, messageRunes), 1, 0, messageEvery
	if s.rows >= burstRows {
		shown, text, rows, firing, quiet = s.lines, s.summary(), s.rows, s.firing, summaryEvery
	} else if shown[0].firing {
		firing = 1
	}
	err := s.Post(ctx, s.Target.URL, nil, s.message(text, s.State < 0 || firing > 0))
	s.posted, s.quiet = time.Now(), messageEvery
	switch _, refused := errors.AsType[send.Refusal](err); {
	case refused:
		for _, l := range shown {
			s.Refuse(l.row, err)
		}
	case err != nil:
		return err
	default:
		s.Sent(rows)
	}
	s.lines, s.rows, s.firing, s.quiet = s.lines[len(shown):], s.rows-rows, s.firing-firing, quiet
	return nil
}

var (
	// Every mention and every link with a label of its own begins with <.
	escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// Servers that imitate Slack also act on these words.
	bareMention = regexp.MustCompile(`(?i)\B@(channel|here|everyone|all)\b`)
)

// message escapes all the text, since an expression can make anything of a record. Only the job's own mention is not.
func (s *slack) message(text string, urgent bool) []byte {
	text = bareMention.ReplaceAllString(escaper.Replace(text), "@\u200b$1")
	mentions := urgent && s.Target.Mention != ""
	if mentions {
		text = s.Target.Mention + " " + text
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct { // it has only texts and bools
		Text        string `json:"text"`
		Markup      bool   `json:"mrkdwn"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: text, Markup: s.text != nil || mentions})
	return bytes.TrimSpace(body.Bytes())
}
