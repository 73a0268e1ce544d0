// Demo runs a job, kills it in mid-stream, restarts it, and shows that its totals are exact. The job is in job.go.
//
// It embeds its own Kafka. With BROKERS set it uses that cluster instead, with topics that it deletes afterwards.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/caddis-go/caddis/examples/internal/sandbox"
)

const records = 60_000

func main() {
	runIfChild()
	sandbox.Main(play)
}

func play(s *sandbox.Sandbox) { s.Check(killAndRestart(s)) }

func killAndRestart(s *sandbox.Sandbox) error {
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	defer cancel()
	name := sandbox.Name("demo")
	clicks, totals := topics(name)
	s.Create(4, clicks, totals)
	client, err := s.Connect(totals.Name())
	if !s.Check(err) {
		return err
	}
	defer client.Close()

	l := newLedger(clicks.Name(), records)
	first, err := startChild(name, s.Brokers, s.StateDir)
	if err != nil {
		return err
	}
	defer first.kill()
	s.Say("1. Started an app that sums clicks by page (process %d). Sending it %d records.", first.process.Pid, records)

	// The last third waits for the crash, so the first process cannot finish the job however fast it is.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	crashed := first.while(ctx).Done()
	go func() {
		err := trickle(ctx, client, l.input[:records/3*2])
		if err == nil {
			<-crashed
			err = trickle(ctx, client, l.input[records/3*2:])
		}
		if err != nil {
			fail(err)
		}
	}()
	if err := l.follow(first.while(ctx), client, records/3); err != nil {
		return err
	}
	first.kill()
	killedAt := time.Now()
	s.Say("2. Killed it with SIGKILL after %d results. The clicks keep coming.", l.read)

	second, err := startChild(name, s.Brokers, s.StateDir)
	if err != nil {
		return err
	}
	defer second.kill()
	s.Say("3. Started it again (process %d).", second.process.Pid)
	if err := errors.Join(l.follow(second.while(ctx), client, records), second.stop(ctx)); err != nil {
		return err
	}
	s.Say("4. It restored its state and finished, %.1f s after the crash.\n", time.Since(killedAt).Seconds())

	s.Say("   %-10s %12s %12s", "page", "clicks sent", "its total")
	for _, page := range pages {
		s.Say("   %-10s %12d %12d", page, last(l.want[page]), last(l.got[page]))
	}
	s.Say("\nAll %d running totals are exact: nothing was lost, and nothing was counted twice.", l.read)
	return nil
}
