package scenarios

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func TestStatusCountsCommittedWork(t *testing.T) {
	j := newJob(t)
	j.config.HotKeys = true
	j.graph = processor.NewGraph(j.name)
	processor.From(j.graph, texts(j.in)).RecordTime(0).
		Filter(func(_ *processor.Context[string], v string) bool { return v != "" }).
		Shuffle("again", codec.String).
		Reduce("last", codec.String, func(_, b string) string { return b }).To(texts(j.out))
	records := []*kgo.Record{text("21", ""), text("21", "x")}
	j.expect("21", "x")
	for range 100 {
		records = append(records, text("abc", "x"))
		j.expect("abc", "x")
	}
	j.produce(records...)
	i := j.start()
	want := []processor.Node{
		{Kind: processor.InputNode, Name: j.in, From: []int{}, Records: 102},
		{Kind: processor.ShuffleNode, Name: j.name + "-shuffle-again", From: []int{0}, Records: 101},
		{Kind: processor.OperatorNode, Name: "last", From: []int{1}, Records: 101},
		{Kind: processor.OutputNode, Name: j.out, From: []int{2}, Records: 101},
	}
	i.Await(func() error {
		s := i.App.Status()
		if !reflect.DeepEqual(s.Nodes, want) || len(s.KeyGroups) != keyGroups || time.Since(s.KeyGroups[0].Watermark) > time.Hour {
			return fmt.Errorf("the status is %+v", s)
		}
		if s.Phase != processor.Running || s.Commits.Count == 0 || s.CacheHits < 101 || s.HotKeys[0].Key != "abc" || s.States[0].Name != "result" {
			t.Fatalf("the status is %+v", s)
		}
		return nil
	})
	i.Stop()
	if s := i.App.Status(); s.Phase != processor.Stopped || !reflect.DeepEqual(s.Nodes, want) || s.Rollbacks != 0 {
		t.Errorf("after Run the status is %+v", s)
	}
}

func TestStatusKnowsSizesAndTheLagOfAStuckKeyGroup(t *testing.T) {
	j := newJob(t)
	j.journal(codec.String, false, func(_ *processor.Context[string], v string) error {
		if v == "w" {
			return errAway
		}
		return nil
	})
	j.produce(text("21", "a"), text("21", "w"))
	i := j.start()
	i.awaitRetries(1)
	for range 20 { // more batches than it will fetch
		j.produce(text("21", "b"))
	}
	i.Await(func() error {
		if s := i.App.Status(); s.KeyGroups[0].Lag != 21 || s.States[0].Bytes == 0 {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}

func TestAnOperatorBehindACombiningShuffleCountsWhatItGets(t *testing.T) {
	j := newJob(t)
	j.graph = processor.NewGraph(j.name)
	processor.From(j.graph, texts(j.in)).Shuffle("again", codec.String).
		Reduce("last", codec.String, func(_, b string) string { return b }, processor.LatestOnly).To(texts(j.out))
	j.produce(text("k", "a"))
	j.expect("k", "a")
	if nodes := j.catchUp().App.Status().Nodes; nodes[1].Records != 1 || nodes[2].Records != 1 {
		t.Errorf("the nodes are %+v", nodes)
	}
}
