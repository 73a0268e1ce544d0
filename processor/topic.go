package processor

import (
	"regexp"
	"strings"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
)

// A Topic is a Kafka topic with keys of type K and values of type V.
type Topic[K, V any] struct {
	name   string
	keys   codec.Codec[K]
	values codec.Codec[V]
}

// NewTopic describes a topic. Caddis creates neither inputs nor outputs.
func NewTopic[K, V any](name string, keys codec.Codec[K], values codec.Codec[V]) Topic[K, V] {
	return Topic[K, V]{name, keys, values}
}

// Name returns the topic's name.
func (t Topic[K, V]) Name() string { return t.name }

// KeyCodec returns the codec of the topic's keys.
func (t Topic[K, V]) KeyCodec() codec.Codec[K] { return t.keys }

// ValueCodec returns the codec of the topic's values.
func (t Topic[K, V]) ValueCodec() codec.Codec[V] { return t.values }

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

func legal(name string, maxLen int) bool {
	return legalName.MatchString(name) && len(name) <= maxLen && name != "." && name != ".."
}

// usable reports whether the topic can be read or written, and otherwise notes why not.
func (t Topic[K, V]) usable(g *Graph) bool {
	const maxLen = 249
	switch {
	case !legal(t.name, maxLen):
		g.problem("%q is no topic name: use up to %d letters, digits, '.', '_' and '-'", t.name, maxLen)
	case t.keys == nil || t.values == nil:
		g.problem("topic %q has a nil codec", t.name)
	case coding.For[K](t.keys).NotForKeys != nil:
		g.problem("the key of topic %q: %v", t.name, coding.For[K](t.keys).NotForKeys)
	case t.name == g.changelog():
		g.problem("topic %q is the app's own changelog; use another topic, or rename the app", t.name)
	case strings.HasPrefix(t.name, g.shuffleTopic("")):
		g.problem("topic %q has a name that the app keeps for its shuffles; use another topic, or rename the app", t.name)
	default:
		return true
	}
	return false
}
