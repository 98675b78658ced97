package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// A tab fails its test at the first error.
type tab struct {
	*testing.T
	ctx context.Context
}

func findChromium(t *testing.T) string {
	if os.Getenv("FRESHSQL_SERVERS") != "1" {
		t.Skip("needs Chromium: run make test, or set FRESHSQL_SERVERS=1")
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("chromium is not on the PATH: run scripts/install-servers")
	return ""
}

func openTab(t *testing.T) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.WindowSize(1200, 900),
		chromedp.WSURLReadTimeout(time.Minute),
	)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// eval returns the value of an expression, in which $ and $$ find elements and text(css) is what one shows.
func eval[T any](b tab, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](withHelpers(expression)))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return value
}

func withHelpers(expression string) string {
	return `(($, $$, text = (css) => $(css).innerText) => (` + expression + `))(` +
		`(css) => document.querySelector(css), (css) => [...document.querySelectorAll(css)])`
}

func (b tab) require(expression string) {
	b.Helper()
	if !eval[bool](b, "!!("+expression+")") {
		b.Fatalf("not true: %s", expression)
	}
}

// until waits for the page to bring itself up to date.
func (b tab) until(expression string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); !eval[bool](b, "!!("+expression+")"); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s\n%.300s", expression, eval[string](b, `text("body")`))
		}
	}
}

// shows waits until an element shows each of the parts.
func (b tab) shows(css string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		b.until(fmt.Sprintf("text(%q).includes(%q)", css, part))
	}
}

// refresh spares a test the wait for the next update, as coming back to the tab does.
func (b tab) refresh() {
	b.Helper()
	b.require(`document.dispatchEvent(new Event("visibilitychange"))`)
}

// point moves the pointer to an element, and returns where that is.
func (b tab) point(css string) (x, y float64) {
	b.Helper()
	at := eval[[2]float64](b, fmt.Sprintf(`($(%q).scrollIntoView({block: "center"}), (r => [r.x + r.width/2, r.y + r.height/2])($(%[1]q).getBoundingClientRect()))`, css))
	b.do(chromedp.MouseEvent(chromedp.MouseMoved, at[0], at[1]))
	return at[0], at[1]
}

func (b tab) click(css string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.point(css)))
}

// press clicks a button, and waits for the notice that follows.
func (b tab) press(button string, notice ...string) {
	b.Helper()
	b.require(`$("#notice").hidden = true, $("#notice").textContent = "", true`)
	b.click(button)
	b.shows("#notice", notice...)
}

// enter gives a field or a menu a value.
func (b tab) enter(css, value string) {
	b.Helper()
	b.require(fmt.Sprintf(`$(%q).value = %q, $(%[1]q).dispatchEvent(new Event("input", {bubbles: true}))`, css, value))
}

// purge types names into the field, and sends them.
func (b tab) purge(names string, notice ...string) {
	b.Helper()
	b.enter("#name", names)
	b.press(".named button", notice...)
}

func (b tab) purgeAll() {
	b.Helper()
	b.click("#ask")
	b.press(`button[name="all"]`, "Purged every result.")
}
