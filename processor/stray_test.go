package processor

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestAStrayConsumerThatReadsOneRecordDoesNotSkipIt(t *testing.T) {
	s := newStage(t)
	app := s.app(joining(failOnBang))
	s.produce("21=a")
	stop := s.start(app)
	s.expect("0:21=a")
	stop()

	s.produce("21=b", "21=c")
	var pastB kadm.Offsets
	pastB.AddOffset("in", 0, 2, -1)
	if err := kadm.NewClient(s.client).CommitAllOffsets(s.ctx, "app", pastB); err != nil {
		t.Fatal(err)
	}
	s.start(app)
	s.expect("0:21=ab", "0:21=abc")
}
