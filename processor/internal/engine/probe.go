package engine

import (
	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// An answer is where a quiet partition ends.
type answer struct {
	probe task.Probe
	end   int64
}

// probe asks for the ends of quiet partitions, without holding up the worker. Records of an open transaction count as
// unread. While the last questions are unanswered it drops these, which will be asked again.
func (t *term) probe(probes []task.Probe) {
	if len(probes) == 0 || t.probing {
		return
	}
	t.probing = true
	t.group.handlers.Go(func() {
		var answers []answer
		for _, p := range probes {
			if end, err := t.group.admin.Offset(t.ctx, p.Source.Topic, p.Source.Partition, kafka.HighWatermark); err == nil {
				answers = append(answers, answer{p, end})
			}
		}
		t.answers <- answers
		feed.Signal(t.wake)
	})
}

// takeAnswers passes on each answer until the task has settled it.
func (t *term) takeAnswers() {
	var fresh []answer
	select {
	case fresh = <-t.answers:
		t.probing = false
	default:
	}
	for _, stage := range t.inputs.stages {
		for _, in := range stage {
			for _, a := range fresh {
				if a.probe.Source == in.Source && in.answer == nil {
					in.answer = &a
				}
			}
			if a := in.answer; a != nil && t.task.Answer(a.probe, a.end) {
				in.answer = nil
			}
		}
	}
}
