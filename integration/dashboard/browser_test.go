package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/caddis-go/caddis/integration/internal/cluster"
)

var screenshots = os.Getenv("SCREENSHOTS")

// A tab is a page in a browser of its own. When the test ends, it must have logged nothing and have asked only its own server.
type tab struct {
	t   testing.TB
	ctx context.Context

	mu              sync.Mutex
	requests        []string
	failuresAllowed bool // of requests, which the browser itself logs
}

func open(t testing.TB, url string) *tab {
	t.Helper()
	// The sandbox does not work as root. The browser may resolve no name, so that it keeps to this machine.
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.StartTimeout(cluster.Patience), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx}
	var logging sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		logging.Wait()
		for _, request := range b.requested() {
			if !strings.HasPrefix(request, url) {
				t.Errorf("the page at %s asked for %s", url, request)
			}
		}
	})

	err := chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.requests = append(b.requests, sent.Request.URL)
		}
	})
	if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") != "true" {
		t.Skip("needs Chromium or Chrome")
	}
	check(t, err)
	messages := chromedp.Console(ctx)
	logging.Go(func() {
		for message, err := range messages {
			b.mu.Lock()
			if err == nil && (message.Source != "network" || !b.failuresAllowed) {
				t.Errorf("the console says: %v", message)
			}
			b.mu.Unlock()
		}
	})
	b.look(1440, "light")
	b.do(chromedp.Navigate(url))
	return b
}

func (b *tab) requested() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

func (b *tab) allowFailedRequests() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failuresAllowed = true
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, cluster.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	check(b.t, err)
	return result
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(actions...))
}

func evaluate[T any](b *tab, script string, args ...any) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
}

// look sets the window's width and the colour scheme.
func (b *tab) look(width int64, scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	check(b.t, err)
	scale := 1.0
	if screenshots != "" {
		scale = 1.5
	}
	b.do(chromedp.EmulateViewport(width, 700, chromedp.EmulateScale(scale)))
	evaluate[chromedp.Void](b, `new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))`)
}

func (b *tab) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, `document.querySelectorAll(%q).length`, selector)
}

// await waits until the text of the elements that a selector finds, joined by "|", matches a regular expression.
func (b *tab) await(selector, pattern string) {
	b.t.Helper()
	want := regexp.MustCompile(pattern)
	cluster.Eventually(b.t, func() error {
		if text := evaluate[string](b, `[...document.querySelectorAll(%q)].map((e) => e.textContent).join("|")`, selector); !want.MatchString(text) {
			return fmt.Errorf("%s reads %q, want %s", selector, text, pattern)
		}
		return nil
	})
}

// inspect checks that the page fits a wide and a narrow window, and that no two nodes of the graph overlap.
func (b *tab) inspect(name string) {
	b.t.Helper()
	for _, view := range []struct {
		width  int64
		scheme string
	}{{375, "dark"}, {900, "dark"}, {1440, "light"}} {
		b.look(view.width, view.scheme)
		if over := evaluate[int](b, `document.documentElement.scrollWidth - innerWidth`); over > 0 {
			b.t.Errorf("%s: the page is %d pixels too wide for %d", name, over, view.width)
		}
		if evaluate[bool](b, `[...document.querySelectorAll(".node")].map((node) => node.getBoundingClientRect()).some((a, i, all) =>
			all.slice(0, i).some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom))`) {
			b.t.Errorf("%s: nodes overlap at a width of %d", name, view.width)
		}
		if screenshots != "" {
			check(b.t, os.WriteFile(filepath.Join(screenshots, fmt.Sprintf("%s-%d.png", name, view.width)), run(b, chromedp.FullScreenshot(100)), 0o644))
		}
	}
	if slip := evaluate[string](b, `document.querySelector("body").outerHTML.match(/.{0,60}(NaN|undefined|Infinity|\[object).{0,60}/)?.[0] ?? ""`); slip != "" {
		b.t.Errorf("%s: the page has %s", name, slip)
	}
}

// lookUp uses the form as a person would.
func (b *tab) lookUp(state, key string) {
	b.t.Helper()
	b.await("#lookup option", regexp.QuoteMeta(state))
	evaluate[chromedp.Void](b, `[...document.querySelectorAll("#lookup option")].find((option) => option.textContent === %q).selected = true;
		document.querySelector("#lookup input").value = %q`, state, key)
	b.do(chromedp.Click(chromedp.CSS("#lookup button")))
}
