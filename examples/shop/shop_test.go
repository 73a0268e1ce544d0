package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/examples/internal/sandbox"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
)

func TestSalesAddUpOverUsers(t *testing.T) {
	sh := newShop()
	d := processortest.New(t, sh.graph, processortest.Config{KeyGroups: 4})
	d.PauseCommits()
	for _, user := range users[:3] {
		processortest.Send(d, clicks, user, Click{"garden", "spade", 0})
		processortest.Send(d, clicks, user, Click{"garden", "seeds", 320})
	}
	d.Crash()

	if cents, _ := processortest.Get(d, sh.department, "garden", sh.revenue); cents != 960 {
		t.Errorf("the revenue is %d", cents)
	}
	processortest.Inspect(d, sh.department, "garden", func(c *processor.Context[string]) {
		if sold := maps.Collect(sh.sold.All(c)); !maps.Equal(sold, map[string]int64{"seeds": 3}) {
			t.Errorf("sold %v", sold)
		}
	})
}

func TestStepsExpireOneByOne(t *testing.T) {
	sh := newShop()
	d := processortest.New(t, sh.graph, processortest.Config{})
	for _, click := range catalog[:3] {
		processortest.Send(d, clicks, "ann", click)
		d.AdvanceWallClock(pathTTL * 2 / 5)
	}
	processortest.Inspect(d, sh.user, "ann", func(c *processor.Context[string]) {
		if path := slices.Collect(sh.path.Values(c)); !slices.Equal(path, catalog[1:3]) {
			t.Errorf("the path is %v", path)
		}
	})
	d.AdvanceWallClock(2 * pathTTL)
	if n := d.Entries("user"); n != 0 {
		t.Errorf("%d entries are left of a user who has gone", n)
	}
}

// await loads a page until it has all the given texts, and returns it.
func await(t *testing.T, url string, texts ...string) string {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		response, err := http.Get(url)
		if err != nil {
			t.Error(err)
			return ""
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(body), text) }) {
			return string(body)
		}
		if err != nil || time.Now().After(deadline) {
			t.Errorf("%s lacks one of %q (%v):\n%s", url, texts, err, body)
			return ""
		}
	}
}

func TestPageShowsStateAsText(t *testing.T) {
	t.Parallel()
	err := sandbox.Run(t.Context(), io.Discard, "", func(s *sandbox.Sandbox) {
		s.Create(4, clicks)
		for i := range 250 { // so that the best sellers are on different pages of the query
			sandbox.Send(s, clicks, "bob", Click{"<i>toys", fmt.Sprint("item ", i), 100})
		}
		for _, item := range []string{"yo-yo", "<script>", "yo-yo", "yo-yo", "<script>"} {
			sandbox.Send(s, clicks, "<u>ann", Click{"<i>toys", item, 1})
		}
		sh := newShop()
		server := httptest.NewServer(sh.routes(s.Start(sh.graph)))
		defer server.Close()

		body := await(t, server.URL, "&lt;i&gt;toys", "250.05", "yo-yo (3), &lt;script&gt; (2), item 0 (1)\n",
			"&lt;u&gt;ann<td><b>yo-yo</b> → <b>&lt;script&gt;</b>", "<b>item 99</b> → …")
		if tag := regexp.MustCompile("<(i|u|script)>").FindString(body); tag != "" {
			t.Errorf("a user's %s became markup", tag)
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestServesWhatItAnnouncesUntilInterrupted(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	ended := make(chan error)
	go func() {
		err := sandbox.Run(ctx, out, "", func(s *sandbox.Sandbox) { play(s, "127.0.0.1:0") })
		out.Close()
		ended <- err
	}()
	line, _ := bufio.NewReader(printed).ReadString('\n')
	printed.Close()

	if urls := regexp.MustCompile(`http://\S+`).FindAllString(line, -1); len(urls) == 2 {
		await(t, urls[0], "<tr><td>")
		await(t, urls[1]+"status", `"ready":true`)
	} else {
		t.Errorf("it printed %q", line)
	}
	interrupt()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
