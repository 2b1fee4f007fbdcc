// Package page serves the page at "/", and the routes that it asks.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
)

//go:embed assets
var assets embed.FS

// The scripts are joined in this order into one module, so they share their top-level names.
var scripts = []string{
	"dom", "text", "address", "api", "rates", "waits", "problems", "verdict", "graph", "time", "table", "chart",
	"results", "node", "finder", "alerts", "rejects", "senders", "instances", "sql", "main",
}

// Document returns the page as one file that holds nothing of the job, and the headers to send it with.
// Being one file, it can be the answer to a browser that has no token yet, and ask for it.
func Document() (http.Header, []byte) {
	read := func(name string) string {
		text, err := assets.ReadFile("assets/" + name)
		if err != nil {
			panic(err) // they are embedded
		}
		return strings.ReplaceAll(string(text), "\r\n", "\n") // as the browser will, before it hashes them
	}
	style, script := read("page.css"), ""
	for _, name := range scripts {
		script += read(name+".js") + "\n"
	}
	header := http.Header{
		"Content-Type": {"text/html; charset=utf-8"},
		"Content-Security-Policy": {fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; connect-src 'self'; "+
			"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'", hash(script), hash(style))},
		"Referrer-Policy":        {"no-referrer"},
		"X-Content-Type-Options": {"nosniff"},
		"Cache-Control":          {"no-store"},
	}
	return header, []byte(strings.NewReplacer("/*style*/", style, "/*script*/", script).Replace(read("page.html")))
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
