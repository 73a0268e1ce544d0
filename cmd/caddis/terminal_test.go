//go:build unix

package main

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// atTerminal runs a command whose input and messages are on a terminal. React is called if a question appears there.
func (w *world) atTerminal(react func(keyboard io.Writer, interrupt func()), args ...string) outcome {
	user, terminal, err := pty.Open()
	w.must(err)
	defer user.Close()
	ctx, interrupt := context.WithCancel(w.Context())
	defer interrupt()
	screen := make(chan string)
	go func() {
		var seen []byte
		for buf := make([]byte, 4096); ; {
			n, err := user.Read(buf)
			if seen = append(seen, buf[:n]...); err != nil || bytes.HasSuffix(seen, []byte{0}) {
				screen <- string(seen)
				return
			}
			if bytes.HasSuffix(seen, []byte("[y/N] ")) {
				react(user, interrupt)
			}
		}
	}()
	defer terminal.Close()
	var out bytes.Buffer
	code := run(ctx, args, console{in: terminal, out: &out, err: terminal, getenv: func(name string) string { return w.env[name] }})
	_, err = terminal.Write([]byte{0})
	w.must(err)
	return outcome{w.T, args, code, out.String(), <-screen}
}

func typing(text string) func(io.Writer, func()) {
	return func(keyboard io.Writer, _ func()) { _, _ = io.WriteString(keyboard, text) }
}

func TestAtATerminal(t *testing.T) {
	w := newWorld(t)
	w.create("in", 2)
	w.send("in", "k", "a", "l", "b", "m", "c")
	w.start("shop", joining).caughtUp().stop()

	piped := w.caddis("state", "dump", "--app", "shop").exits(exitDone)
	watched := w.atTerminal(nil, "state", "dump", "--app", "shop").exits(exitDone)
	if piped.err != "" || watched.out != piped.out || !strings.Contains(watched.err, "reading the changelog") {
		t.Errorf("the bar belongs on a terminal, and only there: got %q and %q", piped.err, watched.err)
	}

	for _, answer := range []string{"\n", "no\n", "\x04"} {
		w.atTerminal(typing(answer), "delete", "--app", "shop").exits(exitRefused, `"shop-changelog"`, "nothing was changed")
	}
	w.atTerminal(func(_ io.Writer, interrupt func()) { interrupt() }, "delete", "--app", "shop").exits(exitInterrupted)
	w.caddis("state", "dump", "--app", "shop").exits(exitDone, piped.out)
	w.atTerminal(typing("Y\n"), "delete", "--app", "shop").exits(exitDone, "Done.")
	w.caddis("status", "--app", "shop").exits(exitNotFound)
}
