package savepoint_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state/codec"
)

// shuffling puts out all that each key has had, behind the shuffle "x".
func shuffling() *processor.Graph {
	g := joining("in")
	processor.From(g, textTopic("in")).Shuffle("x", codec.String).
		Reduce("shuffled", codec.String, func(a, b string) string { return a + b }).To(textTopic("out"))
	return g
}

func (m market) has(topic string) bool {
	topics, err := m.admin().ListTopics(m.Context())
	succeed(m.T, err)
	return topics.Has(topic)
}

func TestAShuffleThatWasMadeByHandGoesAlthoughTheOffsetsHaveExpired(t *testing.T) {
	m := started(t)
	dir := m.save()
	for _, topic := range []string{"shop-shuffle-x", "shop-shuffle-notes"} {
		_, err := m.admin().CreateTopic(t.Context(), 1, 1, map[string]*string{"retention.ms": new("-1")}, topic)
		succeed(t, err)
	}
	succeed(t, m.client.ProduceSync(t.Context(), &kgo.Record{Topic: "shop-shuffle-notes", Value: []byte("a user's")}).FirstErr())
	m.send("a", "2")
	m.expect(shuffling(), "a: 12", "a: 2")
	_, err := m.admin().DeleteGroup(t.Context(), "shop")
	succeed(t, err)

	succeed(t, m.restore(dir, savepoint.RestoreOptions{}))
	agree(t, m.has("shop-shuffle-x"), false)
	agree(t, m.has("shop-shuffle-notes"), true)
}

func TestAnotherProgramsTopicsAreNeverReplaced(t *testing.T) {
	t.Parallel()
	m := newMarket(t, 1)
	m.send("a", "1")
	m.expect(shuffling(), "a: 1", "a: 1")
	dir := m.save()
	_, err := m.admin().DeleteTopic(t.Context(), "shop-changelog") // the group's stamps stay
	succeed(t, err)
	for app, topic := range map[string]string{"shop": "shop-changelog", "streams": "streams-changelog", "copy": "copy-shuffle-x"} {
		m.Name = app
		m.create(topic, 1)
		succeed(t, m.client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("key"), Value: []byte("theirs")}).FirstErr())
		m.refuses(dir, savepoint.RestoreOptions{}, `"`+topic+`", whose records are not its own`)
	}
}
