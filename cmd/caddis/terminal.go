package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// ask returns nil if the user says yes.
func (c *cli) ask(ctx context.Context) error {
	if !isTerminal(c.in) || !isTerminal(c.err) {
		return fmt.Errorf("%w, since there is no terminal to confirm on; add --yes to go ahead", errNotConfirmed)
	}
	fmt.Fprint(c.err, "Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read cannot be interrupted, so this may last until the process ends
		line, _ := bufio.NewReader(c.in).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(c.err)
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errNotConfirmed
		}
		return nil
	}
}

// A progressBar shows one phase at a time, on a terminal only.
type progressBar struct {
	to io.Writer

	mu    sync.Mutex
	phase string
	bar   *progressbar.ProgressBar
}

func (p *progressBar) show(phase string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if total <= 0 || !isTerminal(p.to) {
		return
	}
	if p.bar == nil || p.phase != phase || p.bar.GetMax64() != total {
		p.erase()
		p.phase, p.bar = phase, progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.to), progressbar.OptionSetDescription(phase), progressbar.OptionSetWidth(30),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionUseANSICodes(true), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(min(done, total)) // a bar that cannot be drawn is no reason to stop
}

func (p *progressBar) readingChangelog(done, total int64) {
	p.show("reading the changelog", done, total)
}

func (p *progressBar) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
}

func (p *progressBar) erase() {
	if p.bar != nil {
		fmt.Fprint(p.to, "\r\x1b[2K")
	}
}

// beside returns a writer of whole lines that does not run into the bar.
func (p *progressBar) beside(w io.Writer) io.Writer { return besideBar{p, w} }

type besideBar struct {
	*progressBar
	w io.Writer
}

func (b besideBar) Write(lines []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if isTerminal(b.w) {
		b.erase()
	}
	return b.w.Write(lines)
}
