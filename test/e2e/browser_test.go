// Package e2e drives the console in a real Chromium, against a real server and database.
package e2e

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"certd/internal/demo"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
)

var (
	chromium    = flag.String("chromium", "chromium", "the browser's name on PATH, or its path")
	screenshots = flag.String("screenshots", "", "a directory in which to save a picture of each page")
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// A browser is one Chromium, on a server that holds the demo's runs.
type browser struct {
	t      *testing.T
	ctx    context.Context
	server *nodetest.Server
	// stuck closes the browser when one step has taken too long.
	stuck *time.Timer
}

const patience = time.Minute

func open(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath(*chromium)
	if err != nil {
		t.Fatalf("install Chromium, or name it with -chromium: %v", err)
	}
	server := nodetest.Start(t)
	if _, err := demo.Seed(t.Context(), server.URL, server.Secret); err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(patience))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // without which Chromium refuses to run as root
	}
	ctx, cancel := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &browser{t, ctx, server, time.AfterFunc(patience, cancel)}
	b.do()
	b.watchConsole()
	return b
}

// watchConsole fails the test on any script error or breach of the content security policy.
func (b *browser) watchConsole() {
	const last = "the test has ended"
	messages := chromedp.Console(b.ctx)
	b.t.Cleanup(func() {
		b.do(chromedp.Evaluate[chromedp.Void](`console.log("` + last + `")`))
		for m, err := range messages {
			if err != nil {
				b.t.Fatal(err)
			}
			// Chromium also logs the status of a page that is itself a refusal.
			refusal := strings.Contains(m.Text, "responded with a status of 4") && !strings.Contains(m.URL, "/static/") && strings.Contains(m.URL, "/console/")
			if m.Text == last {
				return
			} else if m.Type != "debug" && !refusal {
				b.t.Errorf("the browser logged: %s: %s (%s)", m.Type, m.Text, m.URL)
			}
		}
	})
}

func (b *browser) must(err error) {
	b.t.Helper()
	if b.stuck.Reset(patience); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	b.must(err)
	return value
}

// load takes steps that lead to another page, and waits for it.
func (b *browser) load(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	b.must(err)
}

func (b *browser) visit(path string) {
	b.t.Helper()
	b.load(chromedp.Navigate(b.server.URL + path))
}

// control finds a link or a button in the page's body by its words.
func control(text string) string {
	return `(//body//*[self::a or self::button or self::summary][normalize-space()="` + text + `"])[1]`
}

func (b *browser) follow(text string) {
	b.t.Helper()
	b.load(chromedp.Click(control(text)))
}

func (b *browser) signIn(secret string) {
	b.t.Helper()
	b.load(chromedp.SendKeys(chromedp.CSS("[name=key]"), secret+"\r"))
}

// shows requires that the first element which a selector finds has each of the texts.
func (b *browser) shows(selector string, texts ...string) {
	b.t.Helper()
	got := run(b, chromedp.Evaluate[string](`document.querySelector("`+selector+`")?.innerText ?? "(no such element)"`))
	for _, text := range texts {
		if !strings.Contains(got, text) {
			b.t.Fatalf("%s lacks %q on %s:\n%.3000s", selector, text, run(b, chromedp.Location()), got)
		}
	}
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return run(b, chromedp.Evaluate[int](`document.querySelectorAll("`+selector+`").length`))
}

// download clicks a link, and returns the path of the file that it saves.
func (b *browser) download(text string) string {
	b.t.Helper()
	dir := b.t.TempDir()
	_, err := chromedp.Call(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllowAndName, DownloadPath: dir, EventsEnabled: new(true)})
	b.must(err)
	ended := run(b, chromedp.WaitEvent(cdpbrowser.DownloadProgress, func(e cdpbrowser.EventDownloadProgress) bool {
		return e.State != cdpbrowser.DownloadProgressStateInProgress
	}, chromedp.Click(control(text))))
	if ended.State != cdpbrowser.DownloadProgressStateCompleted {
		b.t.Fatalf("the download %q ended as %s", text, ended.State)
	}
	return filepath.Join(dir, ended.GUID)
}

func (b *browser) upload(path string) {
	b.t.Helper()
	b.visit("/verify")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{path}))
	b.follow("Verify")
}

func (b *browser) uploadText(text string) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "copy.json")
	b.must(os.WriteFile(path, []byte(text), 0o600))
	b.upload(path)
}
