package engine

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// maxLead is how many batches a partition may get ahead, in event time, of one that has a backlog. Results do not depend
// on it, but what runs ahead has to be kept in state.
const maxLead = 4

// An input is one partition that a term reads.
type input struct {
	*task.Source
	subscription *feed.Subscription
	records      []*kgo.Record // fetched and not yet handled
	stable       int64
	err          error // follows the records

	firstEnd int64 // where the partition ended when the term began
	lead     int
	held     bool
	answer   *answer // that waits for the records before its end
}

func (in *input) ready() bool { return len(in.records) > 0 || in.err != nil }

// inputs choose which of a term's partitions is read next. Stages take turns, so that none waits for another.
type inputs struct {
	stages [][]*input
	turn   int
	finish func() // ends the term
}

func (s *inputs) open(t *term) error {
	g, sources := t.group, t.task.Sources()
	s.finish = t.finish
	for _, source := range sources {
		in := &input{Source: source}
		if len(sources) > 1 && (source.IsTable() || source.HasEventTime()) {
			end, err := g.admin.Offset(t.ctx, source.Topic, source.Partition, kafka.LastStable)
			if err != nil {
				return err
			}
			in.stable, in.firstEnd = end, end
		}
		in.subscription = g.inputs.Subscribe(source.Topic, source.Partition, source.Offset, t.wake)
		if i := slices.IndexFunc(s.stages, func(stage []*input) bool { return stage[0].Stage() == source.Stage() }); i >= 0 {
			s.stages[i] = append(s.stages[i], in)
		} else {
			s.stages = append(s.stages, []*input{in})
		}
	}
	return nil
}

func (s *inputs) close() {
	for _, in := range slices.Concat(s.stages...) {
		in.subscription.Close()
	}
}

func (s *inputs) lag() (lag int64) {
	for _, stage := range s.stages {
		for _, in := range stage {
			lag += max(in.stable-in.Offset, 0)
		}
	}
	return lag
}

// next returns an input that has something to handle, or nil.
func (s *inputs) next() *input {
	for range s.stages {
		s.turn = (s.turn + 1) % len(s.stages)
		if slices.ContainsFunc(s.stages[s.turn], (*input).Exhausted) {
			s.finish()
			return nil
		}
		if in := choose(s.stages[s.turn]); in != nil {
			return in
		}
	}
	return nil
}

// choose picks among a stage's inputs: tables first, then the one that is furthest behind in event time, and otherwise
// the one that has waited longest.
func choose(stage []*input) *input {
	loading, slowest := false, int64(task.Never)
	for _, in := range stage {
		loading = loading || in.IsTable() && in.Offset < in.firstEnd
		if in.HasEventTime() && in.Offset < in.stable {
			slowest = min(slowest, in.Watermark)
		}
	}
	best := -1
	for i, in := range stage {
		if !in.HasEventTime() || in.Watermark <= slowest {
			in.lead = 0
		}
		in.hold(in.lead >= maxLead || loading && !in.IsTable())
		if !in.held && in.fill() && (best < 0 || in.precedes(stage[best])) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	chosen := stage[best]
	stage[best+copy(stage[best:], stage[best+1:])] = chosen
	return chosen
}

func (in *input) precedes(other *input) bool {
	if in.IsTable() != other.IsTable() {
		return in.IsTable()
	}
	return in.HasEventTime() && other.HasEventTime() && in.Watermark < other.Watermark
}

func (in *input) hold(held bool) {
	if held != in.held {
		in.held = held
		in.subscription.Hold(held)
	}
}

// fill takes the next batch if the last is done, and reports whether there is anything to handle.
func (in *input) fill() bool {
	if !in.ready() {
		if batch, ok := in.subscription.Next(); ok {
			in.records, in.stable, in.err = batch.Records, batch.Stable, batch.Err
			in.lead++
		}
	}
	return in.ready()
}
