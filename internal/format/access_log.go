package format

import (
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

const (
	accessClient = iota
	accessUser
	accessTime
	accessRequest
	accessMethod
	accessPath
	accessQuery
	accessProtocol
	accessStatus
	accessBytes
	accessReferer
	accessAgent
	accessRest
)

// accessLog is the common and the combined format, which Apache and nginx share.
var accessLog = preset{
	what: "in the common or combined log format; for another, write a pattern of your own",
	groups: []Field{
		accessClient:   {Name: "client", Type: vec.String},
		accessUser:     {Name: "user", Type: vec.String},
		accessTime:     {Name: "ts", Type: vec.Time, Layout: "%d/%b/%Y:%H:%M:%S %z"},
		accessRequest:  {Name: "request", Type: vec.String},
		accessMethod:   {Name: "method", Type: vec.String},
		accessPath:     {Name: "path", Type: vec.String},
		accessQuery:    {Name: "query", Type: vec.String},
		accessProtocol: {Name: "protocol", Type: vec.String},
		accessStatus:   {Name: "status", Type: vec.Int},
		accessBytes:    {Name: "bytes", Type: vec.Int},
		accessReferer:  {Name: "referer", Type: vec.String},
		accessAgent:    {Name: "agent", Type: vec.String},
		accessRest:     {Name: "rest", Type: vec.String},
	},
	newScanner: func(*Decoder) func(string, int32, []string) bool { return scanAccessLog },
}

func scanAccessLog(line string, _ int32, g []string) (ok bool) {
	var ident string
	g[accessClient], line = cutWord(line)
	ident, line = cutWord(line)
	// A user's name may have spaces. After any other ident they are a sign of further columns.
	if g[accessUser], line, ok = strings.Cut(line, " ["); !ok || ident != "-" && strings.Contains(g[accessUser], " ") {
		return false
	}
	if g[accessTime], line, ok = strings.Cut(line, "] "); !ok {
		return false
	}
	if g[accessRequest], line, ok = cutLogString(line); !ok {
		return false
	}
	g[accessStatus], line = cutWord(line)
	g[accessBytes], line = cutWord(line)
	if !isCountOrDash(g[accessStatus]) || !isCountOrDash(g[accessBytes]) {
		return false
	}
	for group := accessReferer; group <= accessAgent && peek(line, 0) == '"'; group++ {
		if g[group], line, ok = cutLogString(line); !ok {
			return false
		}
	}
	g[accessRest] = line

	// Scanners send anything at all, so a request that is not one only lacks these.
	method, target := cutWord(g[accessRequest])
	if space := strings.LastIndexByte(target, ' '); space >= 0 && strings.HasPrefix(target[space+1:], "HTTP/") {
		target, g[accessProtocol] = target[:space], target[space+1:]
	} else if peek(target, 0) != '/' {
		return true
	}
	g[accessMethod] = method
	g[accessPath], g[accessQuery], _ = strings.Cut(target, "?")
	return true
}

func cutWord(text string) (word, rest string) {
	if space := strings.IndexByte(text, ' '); space >= 0 {
		return text[:space], text[space+1:]
	}
	return text, ""
}

// cutLogString leaves escapes as they are, since they may stand for bytes that are no text.
func cutLogString(text string) (inside, rest string, ok bool) {
	if peek(text, 0) != '"' {
		return "", "", false
	}
	end := quotedEnd(text, 0)
	if end < 0 {
		return "", "", false
	}
	return text[1 : end-1], strings.TrimPrefix(text[end:], " "), true
}

func isCountOrDash(text string) bool {
	return text == "-" || text != "" && skipDigits(text, 0) == len(text)
}
