// Package cli tests the caddis binary on real Kafka.
package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddis-go/caddis/admin"
	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/guest"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func TestMain(m *testing.M) { cluster.Main(m) }

func build(t testing.TB) string {
	binary := filepath.Join(t.TempDir(), "caddis")
	if output, err := exec.Command("go", "-C", "../..", "build", "-o", binary, "./cmd/caddis").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// A site is one app with its input, and the command that operates it.
type site struct {
	testing.TB
	kafka                          *cluster.Cluster
	binary, app, in, stateDir, tmp string
}

func newSite(t testing.TB, binary string, partitions int32) *site {
	c := cluster.Shared(t)
	return &site{t, c, binary, c.Name(t, "cli"), c.Topic(t, "in", partitions), t.TempDir(), t.TempDir()}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), s.binary, append([]string{"--timeout", cluster.Patience.String()}, args...)...)
	cmd.Env = append(os.Environ(), "CADDIS_BROKERS="+strings.Join(s.kafka.Brokers, ","), "TMPDIR="+s.tmp)
	return cmd
}

// caddis runs the command on the app, checks its exit code, and returns its output.
func (s *site) caddis(code int, args ...string) string {
	s.Helper()
	var messages bytes.Buffer
	cmd := s.command(append(args, "--app", s.app)...)
	cmd.Stderr = &messages
	output, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		s.Fatalf("caddis %q: %v, want exit code %d\n%s%s", args, err, code, output, &messages)
	}
	return string(output)
}

func (s *site) input(g *processor.Graph) *processor.Stream[string, string] {
	return processor.From(g, processor.NewTopic(s.in, codec.String, codec.String))
}

func (s *site) start(graph func(*processor.Graph)) *guest.Run {
	s.Helper()
	g := processor.NewGraph(s.app)
	graph(g)
	return guest.Start(s.TB, g, processor.Config{Brokers: s.kafka.Brokers, StateDir: s.stateDir})
}

// runUntil runs the app until done returns nil.
func (s *site) runUntil(graph func(*processor.Graph), done func() error) {
	s.Helper()
	run := s.start(graph)
	run.Await(done)
	run.Stop()
}

// caughtUp returns nil once the app has committed all of its input.
func (s *site) caughtUp() error {
	client, err := admin.Connect(s.Context(), admin.Config{Brokers: s.kafka.Brokers})
	s.must(err)
	defer client.Close()
	status, err := client.Status(s.Context(), s.app)
	behind := len(status.KeyGroups) == 0
	for _, g := range status.KeyGroups {
		behind = behind || g.Epoch == 0 || g.Lag > 0
	}
	if behind {
		return errors.Join(err, fmt.Errorf("the app is behind: %+v", status))
	}
	return nil
}

// has returns a check that the only entry of the key "k" has a value.
func (s *site) has(value string) func() error {
	return func() error {
		output, _ := s.command("state", "get", "--app", s.app, "op", "k").CombinedOutput()
		if !strings.HasSuffix(string(output), "\t"+value+"\n") {
			return fmt.Errorf("got %q, want the value %q", output, value)
		}
		return nil
	}
}
