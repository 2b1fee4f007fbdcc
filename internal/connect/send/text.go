package send

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/lang/plan"
)

// leastToken is the length from which a part of a URL or of a header may be a secret by itself.
const leastToken = 8

// concealer removes a target's secrets from a text. A server's answer may quote any part of the request.
func concealer(t *plan.Target) *strings.Replacer {
	secrets := append([]string{t.URL}, t.Secrets...)
	var parts []string
	for _, value := range t.Headers {
		if slices.ContainsFunc(t.Secrets, func(secret string) bool { return strings.Contains(value, secret) }) {
			parts = append(parts, strings.Fields(value)...)
		}
	}
	if u, err := url.Parse(t.URL); err == nil && t.Kind != plan.Postgres {
		password, _ := u.User.Password()
		secrets = append(secrets, password)
		parts = append(parts, strings.FieldsFunc(u.Path+"?"+u.RequestURI(), func(r rune) bool { return strings.ContainsRune("/?&=", r) })...)
		for _, values := range u.Query() {
			parts = append(parts, values...)
		}
		if host := u.Hostname(); net.ParseIP(host) == nil && slices.ContainsFunc(t.Secrets, func(s string) bool { return strings.Contains(s, host) }) {
			parts = append(parts, host)
		}
	}
	secrets = append(secrets, slices.DeleteFunc(parts, func(part string) bool { return len(part) < leastToken })...)
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "***")
		}
	}
	return strings.NewReplacer(pairs...)
}

// Clip cuts a text to that many characters, and marks the cut.
func Clip(text string, most int) string {
	for i := range text {
		if most--; most < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// oneLine keeps a text's control characters from reaching a terminal or a log.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Text returns a cell as people read it: a string without its quotes, and anything else as JSON.
func Text(cell gjson.Result) string {
	if cell.Type == gjson.String {
		return cell.Str
	}
	return cmp.Or(cell.Raw, "null")
}

// LabelValue is empty for a null, which to Prometheus means no label. An empty text is therefore written "".
func LabelValue(cell gjson.Result) string {
	if cell.Type == gjson.Null {
		return ""
	}
	text := strings.Clone(strings.ToValidUTF8(Text(cell), "\uFFFD"))
	if strings.Trim(text, `"`) == "" {
		return text + `""`
	}
	return text
}

var notInName = regexp.MustCompile(`_*\W[\W_]*`)

// Names gives out the names of labels or metrics, each once, in the letters that every version of Prometheus takes.
type Names map[string]bool

// Take returns the nearest name that is valid and free.
func (taken Names) Take(wanted string) string {
	name := notInName.ReplaceAllString(wanted, "_")
	if !strings.HasSuffix(wanted, "_") {
		name = strings.TrimRight(name, "_")
	}
	if name == "" || name[0] == '_' || unicode.IsDigit(rune(name[0])) { // two underscores are reserved
		name = "_" + strings.TrimLeft(name, "_")
	}
	for n, stem := 2, strings.TrimRight(name, "_"); taken[name]; n++ {
		name = fmt.Sprintf("%s_%d", stem, n)
	}
	taken[name] = true
	return name
}
