package processor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor/internal/rescale"
	"github.com/caddis-go/caddis/state/codec"
)

func TestADeadLetterOfACarriedRecordNamesItsOrigin(t *testing.T) {
	build := func() *Graph {
		g := NewGraph("app")
		g.DeadLetters("dead")
		From(g, textTopic("in")).Process(NewOperator(g, "op", codec.String), func(textContext, string) error { return errors.New("bad") })
		return g
	}
	s := newSim(t, build(), simConfig{keyGroups: 2})
	s.commitAll()
	s.write("in", 1, &kgo.Record{Key: keyAt(1, 2, "k%d"), Value: []byte("a")})
	s.grow("in", 3)
	next, err := s.rescaled(build(), rescale.Options{KeyGroups: 3}, nil)
	s.must(err)
	next.settle()
	next.expect("dead", "a")
	var got []string
	for _, h := range next.records("dead")[0].Headers[:3] {
		got = append(got, fmt.Sprintf("%s=%s", h.Key, h.Value))
	}
	if want := []string{"caddis.topic=in", "caddis.partition=1", "caddis.offset=0"}; !slices.Equal(got, want) {
		t.Errorf("the headers begin with %q, want %q", got, want)
	}
}

func TestDeadLettersCannotGoIntoABroadcast(t *testing.T) {
	g := NewGraph("app")
	g.DeadLetters("rules")
	NewBroadcast(g, textTopic("rules"))
	From(g, textTopic("in")).To(textTopic("out"))
	if _, err := g.compile(); err == nil || !strings.Contains(err.Error(), "takes the dead letters") {
		t.Errorf("got %v", err)
	}
}
