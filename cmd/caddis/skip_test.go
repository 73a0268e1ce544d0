package main

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// skipAsTold runs the command that the app's error names.
func (i *instance) skipAsTold(offset string) {
	i.Helper()
	_, command, _ := strings.Cut(i.fails("--offset "+offset), "caddis skip")
	i.caddis(strings.Fields("skip --yes"+command)...).exits(exitDone, "Done.")
}

func TestSkipTheFirstRecordAndOneAfterAnAbortedTransaction(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	w.send("in", "k", "bad")
	w.start("shop", joining).skipAsTold("0")

	producer, err := kgo.NewClient(kgo.SeedBrokers(w.fake.ListenAddrs()...), kgo.TransactionalID("producer"))
	w.must(err)
	defer producer.Close()
	w.must(producer.BeginTransaction())
	w.must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Key: []byte("k"), Value: []byte("x")}).FirstErr())
	w.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	w.send("in", "k", "bad", "k", "a")
	w.start("shop", joining).skipAsTold("3")
	w.start("shop", joining).holds("op | all | k | - | a").stop()
}
