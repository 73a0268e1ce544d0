package processor

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/state/codec"
)

// An event is a test record. As a value it is written "key/millis/id", and one without an id only moves the watermark.
type event struct {
	key    string
	millis int64
	id     string
}

type textStream = Stream[string, string]

func (e event) String() string { return fmt.Sprintf("%s/%d/%s", e.key, e.millis, e.id) }

func parseEvent(text string) event {
	parts := strings.SplitN(text, "/", 3)
	millis, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil {
		millis = time.Time{}.UnixMilli()
	}
	return event{parts[0], millis, parts[2]}
}

func eventTexts(events []event) (texts []string) {
	for _, e := range events {
		texts = append(texts, e.String())
	}
	return texts
}

func millisLong(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func timeOfEvent(text string) time.Time { return time.UnixMilli(parseEvent(text).millis) }

func readEvents(g *Graph, topic string, disorder int64, options ...TimeOption) *textStream {
	return From(g, textTopic(topic)).EventTime(timeOfEvent, millisLong(disorder), options...).
		Filter(func(_ textContext, v string) bool { return parseEvent(v).id != "" })
}

// sendTo writes events to one partition, with their times as timestamps.
func (s *sim) sendTo(topic string, partition int, events ...string) {
	for _, text := range events {
		e := parseEvent(text)
		s.write(topic, partition, &kgo.Record{Key: []byte(e.key), Value: []byte(text), Timestamp: time.UnixMilli(e.millis)})
	}
}

// send writes events to the partitions of their keys.
func (s *sim) send(topic string, events ...string) {
	for _, text := range events {
		s.sendTo(topic, s.home(topic, parseEvent(text).key), text)
	}
}

func (s *sim) events(topic string) (events []event) {
	for _, text := range s.values(topic) {
		events = append(events, parseEvent(text))
	}
	return events
}

// A trial is one random graph with random input.
type trial struct {
	*rand.Rand
	*sim
	graph  *Graph
	config simConfig

	disorder  int64
	unruly    bool // some records are further out of order than declared
	wallClock bool // it is the wall clock that closes all in the end
	shuffles  map[string]int
}

// trials runs a test for each seed, which its name ends in. CADDIS_SEEDS sets how many there are.
func trials(t *testing.T, seeds int, test func(*testing.T, *trial)) {
	if n, err := strconv.Atoi(os.Getenv("CADDIS_SEEDS")); err == nil {
		seeds = n
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			tr := &trial{Rand: randomFrom(t.Name()), graph: NewGraph("app"), shuffles: map[string]int{}}
			tr.config = simConfig{
				keyGroups: 1 + tr.IntN(3), partitions: map[string]int{}, cache: anyOf[int64](tr, 1, 8<<20), epoch: anyOf(tr, 500, 4000, 1<<20),
			}
			tr.disorder, tr.unruly, tr.wallClock = anyOf[int64](tr, 0, 5, 40), tr.IntN(2) == 0, tr.IntN(3) == 0
			test(t, tr)
		})
	}
}

func randomFrom(seed string) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256([]byte(seed))))
}

func anyOf[T any](tr *trial, choices ...T) T { return choices[tr.IntN(len(choices))] }

func (tr *trial) timeOptions() []TimeOption {
	if tr.wallClock {
		return []TimeOption{IdleAfter(time.Second), WallClockWhenIdle()}
	}
	return []TimeOption{IdleAfter(time.Second)}
}

// input reads a topic directly or through up to two shuffles, and then from any number of partitions.
func (tr *trial) input(topic string) *textStream {
	s := readEvents(tr.graph, topic, tr.disorder, tr.timeOptions()...)
	if tr.shuffles[topic] = tr.IntN(3); tr.shuffles[topic] == 0 {
		return s
	}
	tr.config.partitions[topic] = 1 + tr.IntN(5)
	if tr.shuffles[topic] == 2 {
		s = KeyBy(s, func(v string) string { return parseEvent(v).id }).Shuffle(topic+"-by-id", codec.String, codec.String)
	}
	return KeyBy(s, func(v string) string { return parseEvent(v).key }).Shuffle(topic, codec.String, codec.String)
}

func (tr *trial) start(t *testing.T) {
	t.Logf("%+v, shuffles %v, disorder %d, unruly %t, wall clock %t", tr.config, tr.shuffles, tr.disorder, tr.unruly, tr.wallClock)
	tr.sim = newSim(t, tr.graph, tr.config)
}

// fill writes a backlog of events from a time on: mostly of one key, and with some long pauses. It returns them, and
// how much further out of order than declared each is in its partition.
func (tr *trial) fill(topic string, n int, millis int64) (events []event, excess map[event]int64) {
	partitions, pace := len(tr.topics.Topic(topic).Partitions), anyOf[int64](tr, 2, 6, 20)
	latest, excess := slices.Repeat([]int64{millis}, partitions), map[event]int64{}
	for i := range n {
		if millis += tr.Int64N(pace); tr.IntN(40) == 0 {
			millis += 200
		}
		e := event{anyOf(tr, "a", "a", "a", "a", "b", "b", "", "c", "d"), millis - tr.Int64N(tr.disorder+1), fmt.Sprint(topic[:1], i)}
		if tr.unruly && tr.IntN(5) == 0 {
			e.millis -= tr.Int64N(120)
		}
		partition := tr.home(topic, e.key)
		if tr.shuffles[topic] > 0 {
			partition = tr.IntN(min(partitions, 4)) // a fifth stays empty
		}
		excess[e], latest[partition] = latest[partition]-tr.disorder-e.millis, max(latest[partition], e.millis)
		tr.sendTo(topic, partition, e.String())
		events = append(events, e)
	}
	tr.end(topic)
	return events, excess
}

// end sees to it that the watermark passes all that a topic holds. Behind a shuffle one partition can lead the idle rest.
func (tr *trial) end(topic string) {
	for partition := range tr.topics.Topic(topic).Partitions {
		if !tr.wallClock && (partition == 0 || tr.shuffles[topic] == 0) {
			tr.sendTo(topic, partition, "end/1000000/", "end/1000000/")
		}
	}
}

func (tr *trial) finish() {
	tr.t.Helper()
	tr.storm(tr.Rand, 250*tr.keyGroups)
	tr.run(4 * time.Second)
}

// onTime returns the events that a topic does not report late. Those that it does must be out of order by more than grace.
func (tr *trial) onTime(events []event, excess map[event]int64, lateTopic string, grace int64) []event {
	tr.t.Helper()
	events = slices.Clone(events)
	for _, e := range tr.events(lateTopic) {
		i := slices.Index(events, e)
		if i < 0 || excess[e] <= grace {
			tr.t.Fatalf("%v is reported late twice, or although it is on time", e)
		}
		events = slices.Delete(events, i, i+1)
	}
	return events
}
