package task

import (
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
)

// markInputs notes in the position what a restore has to know of the graph.
func (t *Task) markInputs() {
	for i := range t.config.Position.Inputs {
		stored := &t.config.Position.Inputs[i]
		read := slices.IndexFunc(t.program.Inputs, func(in Input) bool { return in.Topic == stored.Topic })
		stored.Keyed = read >= 0 && t.program.Inputs[read].Keyed && !t.program.Inputs[read].Shuffled
		stored.Looped = read >= 0 && !t.program.Inputs[read].Shuffled && slices.Contains(t.program.Outputs, stored.Topic)
		stored.Left = stored.Left && read < 0
	}
}

// openCarries makes each source that has carried records read those instead, while its watermark stands still. The partition
// itself is left to the next task.
func (t *Task) openCarries() {
	for _, source := range t.sources {
		carry := t.config.Position.FindCarry(source.Topic, source.Partition)
		if carry == nil {
			continue
		}
		if !carry.Timed {
			carry.Timed, carry.Times = source.Timed, source.Times
		}
		handlers := source.handlers
		source.Input, source.carry = &carry.Input, carry
		source.handlers = []func(){func() { t.handleCarried(source, handlers) }}
	}
}

// handleCarried shows the handlers the record in hand as it was in the input.
func (t *Task) handleCarried(source *Source, handlers []func()) {
	original, err := layout.Uncarry(t.Record)
	if err != nil {
		t.Scope.Fail(NotTheRecord(err))
		return
	}
	t.begin(source, original)
	for _, handle := range handlers {
		handle()
	}
}

// Exhausted reports that the source has had the last of its carried records, so the task must make way for the next.
func (s *Source) Exhausted() bool { return s.carry != nil && s.carry.Done() }
