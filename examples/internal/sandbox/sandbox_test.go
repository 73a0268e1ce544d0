package sandbox

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func TestAFailingAppEndsTheRunAndLeavesOnlyWhatWasThere(t *testing.T) {
	const foreign = "example-of-another-run"
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, foreign))
	defer cluster.Close()

	broken := errors.New("broken")
	in, out := processor.NewTopic(Name("in"), codec.String, codec.String), processor.NewTopic(Name("out"), codec.String, codec.String)
	g := processor.NewGraph(Name("app"))
	processor.Map(processor.From(g, in), func(*processor.Context[string], string) (string, error) { return "", broken }).To(out)

	var printed strings.Builder
	err := Run(t.Context(), &printed, cluster.ListenAddrs()[0], func(s *Sandbox) {
		s.Create(1, in, out)
		s.Start(g)
		s.Say("before")
		Send(s, in, "", "")
		for range Read(s, out, 1) {
			t.Error("read a result")
		}
		s.Say("after")
	})
	if !errors.Is(err, broken) || printed.String() != "before\n" {
		t.Errorf("got %v, and printed %q", err, &printed)
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if topics, err := kadm.NewClient(client).ListTopics(t.Context()); err != nil || len(topics) != 1 || !topics.Has(foreign) {
		t.Errorf("the topics are %q, %v", topics.Names(), err)
	}
}
