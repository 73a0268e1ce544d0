package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

var errAway = processor.Temporary(errors.New("the service is away"))

// journal emits all that a key has been sent. It calls check after it has changed its state and emitted.
func (j *job) journal(values codec.Codec[string], shuffle bool, check func(*processor.Context[string], string) error) {
	j.graph = processor.NewGraph(j.name)
	op := processor.NewOperator(j.graph, "journal", codec.String)
	all, out := state.NewValue(op, "all", values), processor.NewOutput[string](op)
	in := processor.From(j.graph, texts(j.in))
	if shuffle {
		in = in.Shuffle("again", codec.String)
	}
	in.Process(op, func(c *processor.Context[string], v string) error {
		out.Emit(c, all.Update(c, func(before string) string { return before + v }))
		return check(c, v)
	})
	out.To(texts(j.out))
}

func picky(_ *processor.Context[string], v string) error {
	switch v {
	case "!":
		return errors.New("no shouting")
	case "?":
		panic("no questions")
	}
	return nil
}

func (j *job) deadLetters(configs ...string) string {
	topic := j.kafka.Topic(j.T, "dead", 1, configs...)
	j.graph.DeadLetters(topic)
	return topic
}

func headers(r *kgo.Record) (all []string) {
	for _, h := range r.Headers {
		all = append(all, h.Key+"="+string(h.Value))
	}
	return all
}

func TestDeadLettersAreWrittenOnceAndLeaveNoTrace(t *testing.T) {
	for _, shuffle := range []bool{false, true} {
		t.Run(fmt.Sprint("shuffle=", shuffle), func(t *testing.T) {
			j := newJob(t)
			j.journal(codec.String, shuffle, picky)
			dead := j.deadLetters()
			shout := text("k", "!")
			shout.Headers = []kgo.RecordHeader{{Key: "via", Value: []byte("a")}, {Key: "via", Value: []byte("b")}}
			j.produce(text("k", "a"), shout, text("k", "?"), &kgo.Record{Key: []byte("k")}, text("k", "b"), text("k", "!"))
			j.expect("k", "a", "ab")
			i := j.start()
			i.Await(func() error {
				if n := i.App.Status().DeadLetters; n < 4 {
					return fmt.Errorf("%d dead letters", n)
				}
				return nil
			})
			i.Stop()
			j.loseDisk()
			j.produce(text("k", "c"))
			j.expect("k", "abc")
			j.catchUp()

			var got []string
			for _, r := range j.kafka.Read(t, dead) {
				cause := headers(r)[slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == "caddis.error" })]
				got = append(got, fmt.Sprintf("%s=%s null:%t %.46s", r.Key, r.Value, r.Value == nil, cause))
			}
			want := []string{
				`k= null:true caddis.error=decoding the value: got null (a t`,
				`k=! null:false caddis.error=operator "journal": no shouting`,
				`k=! null:false caddis.error=operator "journal": no shouting`,
				`k=? null:false caddis.error=operator "journal": panic: no que`,
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("the dead letters are\n%q, want\n%q", got, want)
			}
			first := headers(j.kafka.Read(t, dead)[0])
			want = []string{"via=a", "via=b", "caddis.topic=" + j.in, fmt.Sprint("caddis.partition=", shout.Partition), "caddis.offset=1"}
			if !shuffle && !slices.Equal(first[:len(want)], want) {
				t.Errorf("the headers are %q, want them to begin with %q", first, want)
			}
		})
	}
}

// fickle is a codec of text that fails to decode while broken is set.
type fickle struct {
	broken *atomic.Bool
	err    error
}

func (fickle) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }

func (f fickle) Decode(data []byte) (string, error) {
	if f.broken.Load() {
		return "", f.err
	}
	return string(data), nil
}

func TestWhatIsNotARecordsFaultIsNoDeadLetter(t *testing.T) {
	check := func(j *job, dead string, phrases ...string) {
		err := j.start().stops(phrases...).Wait()
		if letters := j.kafka.Read(j.T, dead); len(letters) > 0 {
			j.Errorf("after %v there are %d dead letters", err, len(letters))
		}
	}
	t.Run("unreadable state", func(t *testing.T) {
		j, values := newJob(t), fickle{new(atomic.Bool), errors.New("garbled")}
		values.broken.Store(true)
		j.journal(values, false, picky)
		j.produce(text("k", "a"), text("k", "b"))
		check(j, j.deadLetters(), "cannot be read", "garbled")
	})
	t.Run("misplaced key", func(t *testing.T) {
		j := newJob(t)
		j.journal(codec.String, false, picky)
		j.kafka.ProduceTo(t, j.in, 0, text("k", "a"))
		j.kafka.ProduceTo(t, j.in, 1, text("k", "a"))
		check(j, j.deadLetters(), "belongs in partition")
	})
	t.Run("too large for the topic", func(t *testing.T) {
		j := newJob(t)
		j.journal(codec.String, false, func(*processor.Context[string], string) error { return errors.New("refused") })
		j.produce(text("k", strings.Repeat("x", 4000)))
		check(j, j.deadLetters("max.message.bytes=2000"), "refused", "cannot be a dead letter", "max.message.bytes")
	})
}

func (i *instance) awaitRetries(n int64) {
	i.job.Helper()
	i.Await(func() error {
		if retries := i.App.Status().Retries; retries < n {
			return fmt.Errorf("only %d retries", retries)
		}
		return nil
	})
}

func TestATemporaryErrorHoldsUpOnlyItsKeyGroup(t *testing.T) {
	j := newJob(t)
	var away atomic.Bool
	away.Store(true)
	j.journal(codec.String, false, func(c *processor.Context[string], v string) error {
		if v == "w" && away.Load() || v == "t" && c.Retries() < 3 {
			return errAway
		}
		return nil
	})
	dead := j.deadLetters()
	j.produce(text("21", "a"), text("21", "w"), text("21", "b"), text("abc", "t"), text("abc", "t"))
	j.expect("21", "a")
	j.expect("abc", "t", "tt")
	i := j.catchUp() // it also stops while it waits
	i.logged("retrying after a temporary error")

	i = j.start()
	i.awaitRetries(2)
	j.expect("21", "aw", "awb")
	away.Store(false)
	i.awaitOutput()
	i.Stop()
	if j.checkExact(); len(j.kafka.Read(t, dead)) > 0 {
		t.Error("a temporary error made a dead letter")
	}
}

func TestTemporaryErrorsOutsideRecordsAreRetried(t *testing.T) {
	graphs := map[string]func(j *job, values fickle){
		"timer": func(j *job, values fickle) {
			op := processor.NewOperator(j.graph, "echo", codec.String)
			timer, out := op.ProcessingTimer("now"), processor.NewOutput[string](op)
			processor.From(j.graph, texts(j.in)).Process(op, func(c *processor.Context[string], _ string) error {
				timer.Set(c, c.Now())
				return nil
			})
			timer.OnFire(func(c *processor.Context[string]) error {
				out.Emit(c, "a")
				_, err := values.Decode(nil)
				return err
			})
			out.To(texts(j.out))
		},
		"seal": func(j *job, values fickle) {
			latest := processor.From(j.graph, texts(j.in)).Reduce("join", codec.String, func(a, b string) string { return a + b }, processor.LatestOnly)
			processor.Map(latest, func(_ *processor.Context[string], v string) (string, error) { return values.Decode([]byte(v)) }).To(texts(j.out))
		},
	}
	for name, build := range graphs {
		t.Run(name, func(t *testing.T) {
			j, values := newJob(t), fickle{new(atomic.Bool), errAway}
			values.broken.Store(true)
			j.graph = processor.NewGraph(j.name)
			build(j, values)
			j.produce(text("k", "a"))
			i := j.start()
			i.awaitRetries(2)
			j.checkExact()
			j.expect("k", "a")
			values.broken.Store(false)
			i.awaitOutput()
			i.Stop()
			j.checkExact()
		})
	}
}

func TestABroadcastWaitsOutATemporaryError(t *testing.T) {
	j := newJob(t)
	var attempts atomic.Int32
	topic := j.kafka.Topic(t, "rules", 1)
	j.kafka.Produce(t, topic, text("k", "rule"))
	j.graph = processor.NewGraph(j.name)
	rules := processor.NewBroadcastFunc(j.graph, texts(topic), func(_, v string) (string, error) {
		if attempts.Add(1) < 3 {
			return "", errAway
		}
		return v, nil
	})
	processor.Map(processor.From(j.graph, texts(j.in)), func(c *processor.Context[string], _ string) (string, error) {
		rule, _ := rules.Get(c, c.Key())
		return rule, nil
	}).To(texts(j.out))
	j.produce(text("k", "a"))
	j.expect("k", "rule")
	j.catchUp()
}
