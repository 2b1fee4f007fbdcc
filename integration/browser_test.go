//go:build unix

package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testkit/kafkatest"
)

var desktop, phone = chromedp.EmulateViewport(1300, 2000), chromedp.EmulateViewport(375, 2000)

// A browser is a tab in Chromium. Any exception or breach of the page's policy fails the test.
type browser struct {
	*testing.T
	ctx context.Context
}

// browsers limits how many run at once, since each takes a good part of a core.
var browsers = make(chan struct{}, 3)

// openBrowserInTurn also makes its test a parallel one.
func openBrowserInTurn(t *testing.T) browser {
	if onApacheKafka() {
		t.Skip("the page's tests run on the embedded broker, but for the one with ACLs")
	}
	t.Parallel()
	_, err := releaseBinary()
	if err != nil {
		t.Fatal(err)
	}
	browsers <- struct{}{}
	t.Cleanup(func() { <-browsers })
	return openBrowser(t)
}

func newBrowsedSite(t *testing.T) (*site, browser) {
	b := openBrowserInTurn(t)
	return siteOn(t, kafkatest.Brokers(t)), b
}

func openBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("lang", "en-US"))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	b, messages, done := browser{t, ctx}, chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err == nil && (message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy")) {
				t.Errorf("the console says: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-done })
	if err := chromedp.Do(ctx, desktop); err != nil { // the browser lasts as long as the context of its first step
		t.Fatal(err)
	}
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) evaluate(script string) string {
	b.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		b.Fatal(err)
	}
	return text
}

// await waits until an element's text has every part. Any white space counts as one space.
func (b browser) await(selector string, parts ...string) {
	b.Helper()
	plain := func(text string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(text, "\u2060", "")), " ")
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		text, missing := plain(b.evaluate(fmt.Sprintf("document.querySelector(%q)?.innerText", selector))), ""
		for _, part := range parts {
			if !strings.Contains(text, part) {
				missing = part
			}
		}
		if missing == "" {
			return
		} else if time.Now().After(deadline) {
			b.Fatalf("%s lacks %q:\n%s\nThe verdict is: %s", selector, missing, text, b.evaluate("document.querySelector('#verdict')?.innerText"))
		}
	}
}

func (b browser) click(selector string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) press(selector, keys string) {
	b.Helper()
	b.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys))
}

func (b browser) visit(p *process, place string) {
	b.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate("http://"+p.httpAddress()+"/"+place))
}

func (b browser) expect(script, want string) {
	b.Helper()
	if got := b.evaluate(script); got != want {
		b.Errorf("%s is %s, want %s", script, got, want)
	}
}

// checkLooks checks that nothing is cut off or only in a tooltip, on a phone and on a desktop. With -artifacts, the pictures are kept.
func (b browser) checkLooks(name string) {
	b.Helper()
	for i, screen := range []chromedp.Action[chromedp.Void]{phone, desktop} {
		b.do(screen)
		b.expect("document.documentElement.scrollWidth <= innerWidth", "true")
		b.expect("[...document.querySelectorAll('main :is(h2, h3, td, .node b, .group)')].find(e => e.clientWidth && e.scrollWidth > e.clientWidth + 1)?.innerText", "undefined")
		b.expect("document.querySelector('#page [title]')", "null")
		if flag.Lookup("test.artifacts").Value.String() != "true" {
			continue
		}
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err := errors.Join(err, os.WriteFile(filepath.Join(b.ArtifactDir(), name+[]string{"-phone.png", "-desktop.png"}[i]), picture, 0o600)); err != nil {
			b.Fatal(err)
		}
	}
}

func (p *process) post(path, token string) (status int) {
	request, err := http.NewRequestWithContext(p.ctx, http.MethodPost, "http://"+p.httpAddress()+path, nil)
	p.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(request)
	p.must(err)
	p.must(resp.Body.Close())
	return resp.StatusCode
}
