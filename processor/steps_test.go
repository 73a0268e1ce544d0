package processor

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

type textContext = *Context[string]

func textTopic(name string) Topic[string, string] { return NewTopic(name, codec.String, codec.String) }

func concat(a, b string) string { return a + b }

var counter = state.Aggregator[string, int64, string]{
	Add:    func(n int64, _ string) int64 { return n + 1 },
	Result: func(n int64) string { return strconv.FormatInt(n, 10) },
}

// failOnBang passes values on, but fails one that ends in "!" and panics on one that ends in "?".
func failOnBang(s *Stream[string, string]) *Stream[string, string] {
	return Map(s, func(_ textContext, v string) (string, error) {
		if strings.HasSuffix(v, "?") {
			panic(errFault)
		}
		if strings.HasSuffix(v, "!") {
			return "", errFault
		}
		return v, nil
	})
}

func TestStatelessStepsRunDepthFirst(t *testing.T) {
	g := NewGraph("app")
	in := From(g, textTopic("in"))
	words := FlatMap(in, func(_ textContext, line string, emit func(string)) error {
		for word := range strings.FieldsSeq(line) {
			emit(word)
		}
		return nil
	})
	words.Filter(func(_ textContext, word string) bool { return len(word) > 1 }).To(textTopic("long"))
	Map(words, func(c textContext, word string) (string, error) { return c.Key() + word, nil }).To(textTopic("all"))
	From(g, textTopic("in")).To(textTopic("all"))

	r := newRig(t, g, rigConfig{})
	r.send("in", "k=xx y", "l=")
	r.expect("long:k=xx", "all:k=kxx", "all:k=ky", "all:k=xx y", "all:l=")
}

func TestReduceAndAggregateEmitEachResult(t *testing.T) {
	g := NewGraph("app")
	in := From(g, textTopic("in"))
	in.Reduce("join", codec.String, func(a, b string) string { return a + "+" + b }).To(textTopic("joined"))
	Aggregate(in, "count", codec.Int64, counter).To(textTopic("counts"))

	r := newRig(t, g, rigConfig{})
	r.send("in", "a=1", "b=2")
	r.expect("joined:a=1", "counts:a=1", "joined:b=2", "counts:b=1")
	r.rebuild()
	r.send("in", "a=3")
	r.expect("joined:a=1+3", "counts:a=2")
}

func TestOperatorWithSeveralInputsAndOutputs(t *testing.T) {
	g := NewGraph("app")
	op := NewOperator(g, "join", codec.String)
	name := state.NewValue(op, "name", codec.String)
	matched, unmatched := NewOutput[string](op), NewOutput[[]int](op)
	From(g, textTopic("names")).Process(op, func(c textContext, v string) error { name.Put(c, v); return nil })
	From(g, textTopic("visits")).Process(op, func(c textContext, page string) error {
		if _, ok := name.Get(c); !ok {
			unmatched.Emit(c, []int{len(page)})
			return nil
		}
		matched.Emit(c, page)
		who, _ := name.Get(c) // the state is back in scope after another operator has run
		matched.Emit(c, who)
		return nil
	})
	matched.Reduce("trail", codec.String, concat).To(textTopic("trails"))
	unmatched.To(NewTopic("strangers", codec.String, codec.JSON[[]int]()))

	r := newRig(t, g, rigConfig{})
	r.send("names", "a=Ann")
	r.send("visits", "a=/x", "b=/yy")
	r.expect("trails:a=/x", "trails:a=/xAnn", "strangers:b=[3]")
}

func TestFailedRecordLeavesNoTrace(t *testing.T) {
	for _, bad := range []string{"a=!", "a=?"} {
		g := NewGraph("app")
		joined := From(g, textTopic("in")).Reduce("join", codec.String, concat)
		joined.To(textTopic("out"))
		failOnBang(joined)
		r := newRig(t, g, rigConfig{})

		err := r.feed("in", records("a=1", "a=2", bad, "a=3")...)
		failure, ok := errors.AsType[*RecordError](err)
		if !ok || failure.Topic != "in" || failure.Partition != 0 || failure.Offset != 2 || !errors.Is(err, errFault) {
			t.Fatalf("%s gave %v", bad, err)
		}
		panicked, ok := errors.AsType[*PanicError](err)
		if ok != (bad == "a=?") || ok && !strings.Contains(string(panicked.Stack), "failOnBang") {
			t.Errorf("%s gave the panic %+v", bad, panicked)
		}
		r.expect("out:a=1", "out:a=12")
		if at := r.position().Find("in", 0).Offset; at != 2 {
			t.Errorf("the position is %d, want the failed record's", at)
		}
		r.rebuild()
		r.send("in", "a=4")
		r.expect("out:a=124")
	}
}

func TestFlatMapErrorTakesBackWhatItEmitted(t *testing.T) {
	g := NewGraph("app")
	FlatMap(From(g, textTopic("in")), func(_ textContext, v string, emit func(string)) error {
		emit(v)
		return errFault
	}).To(textTopic("out"))
	r := newRig(t, g, rigConfig{})
	wantError(t, r.feed("in", records("a=1")...), errFault.Error())
	r.expect()
}

func TestHandlesFailOutsideTheirOperator(t *testing.T) {
	g := NewGraph("app")
	mine, other := NewOperator(g, "mine", codec.String), NewOperator(g, "other", codec.String)
	value, list := state.NewValue(mine, "value", codec.String), state.NewList(mine, "list", codec.String)
	entries, out := state.NewMap(mine, "map", codec.String, codec.String), NewOutput[string](mine)
	var use func(textContext)
	From(g, textTopic("other")).Process(other, func(c textContext, _ string) error { use(c); return nil })
	From(g, textTopic("before")).Filter(func(c textContext, _ string) bool { use(c); return true })
	From(g, textTopic("after")).Process(mine, func(c textContext, v string) error { out.Emit(c, v); return nil })
	out.Filter(func(c textContext, _ string) bool { use(c); return true }).To(textTopic("out"))

	r := newRig(t, g, rigConfig{})
	for _, use = range []func(textContext){
		func(c textContext) { value.Get(c) },
		func(c textContext) { value.Put(c, "x") },
		func(c textContext) { value.Clear(c) },
		func(c textContext) { list.Append(c, "x") },
		func(c textContext) { entries.Put(c, "k", "x") },
		func(c textContext) { entries.Clear(c) },
		func(c textContext) { out.Emit(c, "x") },
	} {
		for _, topic := range []string{"other", "before", "after"} {
			wantError(t, r.feed(topic, records("a=1")...), `of operator "mine" is used outside`)
		}
	}
	r.expect()
	wantNoState(r)
}

func headerText(headers []kgo.RecordHeader) (text string) {
	for _, h := range headers {
		text += h.Key + "=" + orNull(h.Value) + " "
	}
	return text
}

func TestContextShowsTheRecord(t *testing.T) {
	g := NewGraph("app")
	in := From(g, textTopic("in"))
	in.To(textTopic("out"))
	Map(in, func(c textContext, _ string) (string, error) {
		var all []string
		for name, value := range c.Headers() {
			all = append(all, name+"="+string(value))
			clear(value) // it is the handler's own
		}
		last, ok := c.Header("h")
		if ok {
			buffer := []byte("old")
			c.SetHeader("mine", buffer)
			copy(buffer, "new")
			c.SetHeader("mine", buffer)
			clear(buffer)
		}
		return fmt.Sprint(c.Origin(), c.Time().UnixMilli(), all, string(last), ok, c.Context() == c.task.Context()), nil
	}).To(textTopic("out"))

	r := newRig(t, g, rigConfig{})
	input := records("a=x", "a=y")
	input[0].Timestamp = time.UnixMilli(1234)
	for _, h := range records("h=1", "traceparent=t", "h=2") {
		input[0].Headers = append(input[0].Headers, kgo.RecordHeader{Key: string(h.Key), Value: h.Value})
	}
	r.must(r.feed("in", input...))
	var got []string
	for _, out := range r.take() {
		got = append(got, fmt.Sprintf("%s|%d|%s", out.Value, out.Timestamp.UnixMilli(), headerText(out.Headers)))
	}
	want := []string{
		"x|1234|traceparent=t ",
		"{in 0 0} 1234 [h=1 traceparent=t h=2]2true true|1234|traceparent=t mine=new ",
		"y|1|",
		"{in 0 1} 1 []false true|1|",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestOutputOfARecordWithoutTimestampHasOne(t *testing.T) {
	g := NewGraph("app")
	From(g, textTopic("in")).To(textTopic("out"))
	r := newRig(t, g, rigConfig{})
	r.must(r.feed("in", &kgo.Record{Value: []byte("x"), Timestamp: time.UnixMilli(-1)}))
	if at := r.take()[0].Timestamp; at.UnixMilli() <= 0 {
		t.Errorf("the output's time is %v", at)
	}
}
