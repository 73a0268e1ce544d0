package processor

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// New does not connect, so these need not exist.
var noBrokers = []string{"kafka.invalid:9092"}

func TestNewReportsAllProblems(t *testing.T) {
	type lossy struct{ hidden int } //nolint:unused // it is there to be dropped
	ignore := func(textContext, string) error { return nil }
	g := NewGraph("app")
	in := From(g, textTopic("in"))
	op := NewOperator(g, "op", codec.String)
	in.Process(op, ignore)

	mistakes := []struct {
		want string
		make func()
	}{
		{`"a b" is no topic name`, func() { From(g, textTopic("a b")) }},
		{`".." is no topic name`, func() { in.To(textTopic("..")) }},
		{`topic "t" has a nil codec`, func() { From(g, NewTopic[string, string]("t", nil, nil)).Reduce("r", codec.String, concat) }},
		{`"app-changelog" is the app's own changelog`, func() { in.To(textTopic("app-changelog")) }},
		{"an operator has no name", func() { NewOperator(g, "", codec.String) }},
		{`two operators named "op"`, func() { NewOperator(g, "op", codec.String) }},
		{`operator "keyless" has a nil key codec`, func() { NewOperator[string](g, "keyless", nil) }},
		{`the key of operator "lossy"`, func() { NewOperator(g, "lossy", codec.JSON[lossy]()) }},
		{`operator "idle" has no input`, func() { NewOperator(g, "idle", codec.String) }},
		{"Filter was given a nil function", func() { in.Filter(nil) }},
		{"\nMap was given a nil function", func() { Map[string, string, int](in, nil) }},
		{"FlatMap was given a nil function", func() { FlatMap[string, string, int](in, nil) }},
		{"Process was given a nil function", func() { in.Process(op, nil) }},
		{"nil or belongs to another graph", func() { in.Process(NewOperator(NewGraph("other"), "op", codec.String), ignore) }},
		{"equal keys would not meet", func() { in.Process(NewOperator(g, "json", codec.JSON[string]()), ignore) }},
		{`operator "loop" is fed by its own output`, func() {
			loop := NewOperator(g, "loop", codec.String)
			NewOutput[string](loop).Reduce("around", codec.String, concat).Process(loop, ignore)
		}},
		{`a state of operator "op" has no name`, func() { state.NewValue(op, "", codec.String) }},
		{"UTF-8", func() { state.NewValue(op, "\xff", codec.String) }},
		{`"twice" of operator "op" is declared twice`, func() {
			state.NewValue(op, "twice", codec.String)
			state.NewList(op, "twice", codec.String)
		}},
		{`"nil" of operator "op" has a nil codec`, func() { state.NewMap[string, string](op, "nil", nil, codec.String) }},
		{"hidden", func() { state.NewList(op, "lossy", codec.JSON[lossy]()) }},
		{"Nullable codec cannot hold state", func() { state.NewValue(op, "nullable", codec.Nullable(codec.String)) }},
		{"nil reduce function", func() { in.Reduce("reduce", codec.String, nil) }},
		{"needs both Add and Result", func() { Aggregate(in, "fold", codec.Int64, state.Aggregator[string, int64, int]{}) }},
	}
	want := []string{"no Config.Brokers"}
	for _, mistake := range mistakes {
		mistake.make()
		want = append(want, mistake.want)
	}
	_, err := New(g, Config{})
	wantError(t, err, want...)
}

func TestNewRefusesAnEmptyGraphAndBadNames(t *testing.T) {
	for _, name := range []string{"", "..", "a/b", strings.Repeat("a", 201)} {
		_, err := New(NewGraph(name), Config{Brokers: noBrokers})
		wantError(t, err, "is no name for an app", "the graph has no input")
	}
}

func TestGraphIsFrozenByNew(t *testing.T) {
	g := NewGraph("app")
	in, op := From(g, textTopic("in")), NewOperator(g, "op", codec.String)
	in.Process(op, func(textContext, string) error { return nil })
	for range 2 { // one graph may serve several instances
		if _, err := New(g, Config{Brokers: noBrokers}); err != nil {
			t.Fatal(err)
		}
	}
	for name, change := range map[string]func(){
		"From":        func() { From(g, textTopic("more")) },
		"To":          func() { in.To(textTopic("out")) },
		"NewOperator": func() { NewOperator(g, "more", codec.String) },
		"NewValue":    func() { state.NewValue(op, "more", codec.String) },
		"Drop":        func() { g.Drop("op", "old") },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() { wantError(t, fmt.Errorf("%v", recover()), "changed after processor.New") }()
			change()
		})
	}
}

func TestConfigProblemsComeTogether(t *testing.T) {
	_, err := New(joiners("a"), Config{
		Brokers: []string{"PLAINTEXT://kafka.invalid:9092"}, Kafka: []kgo.Opt{nil},
		Memory: 512, Standbys: -2, CommitInterval: 100, SessionTimeout: -time.Second, DrainTimeout: 30,
	})
	wantError(t, err, "has a scheme", "option 0 of Config.Kafka is nil",
		"Config.Memory", "Config.Standbys", "Config.CommitInterval", "Config.SessionTimeout", "Config.DrainTimeout")
}

func TestConfigDefaults(t *testing.T) {
	c, err := Config{Brokers: []string{"a:1, b:2", "c:3"}, StateDir: "dir"}.resolve("app")
	if err != nil || !slices.Equal(c.Cluster.Brokers, []string{"a:1", "b:2", "c:3"}) || c.StateDir != filepath.Join("dir", "app") ||
		c.Standbys != 1 || c.Memory < minMemory || c.Memory > maxDefaultMemory || c.CommitInterval <= 0 {
		t.Errorf("got %+v, %v", c, err)
	}
	if c, _ := (Config{Standbys: NoStandbys}).resolve("app"); c.Standbys != 0 {
		t.Errorf("NoStandbys gave %d", c.Standbys)
	}
}

func TestKafkaOptionsThatBreakTheGuaranteeAreRefused(t *testing.T) {
	for name, option := range map[string]kgo.Opt{
		"ConsumerGroup":             kgo.ConsumerGroup("g"),
		"InstanceID":                kgo.InstanceID("i"),
		"SessionTimeout":            kgo.SessionTimeout(time.Minute),
		"TransactionalID":           kgo.TransactionalID("t"),
		"WithContext":               kgo.WithContext(t.Context()),
		"ConsumeTopics":             kgo.ConsumeTopics("t"),
		"ConsumePartitions":         kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"t": {0: kgo.NewOffset()}}),
		"ConsumeResetOffset":        kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
		"ConsumeStartOffset":        kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()),
		"DisableFetchCRCValidation": kgo.DisableFetchCRCValidation(),
		"acks":                      kgo.RequiredAcks(kgo.LeaderAck()),
		"DisableIdempotentWrite":    kgo.DisableIdempotentWrite(),
		"DefaultProduceTopic":       kgo.DefaultProduceTopic("t"),
		"ManualFlushing":            kgo.ManualFlushing(),
		"MaxBufferedRecords":        kgo.MaxBufferedRecords(1),
		"AllowAutoTopicCreation":    kgo.AllowAutoTopicCreation(),
		"RecordPartitioner":         kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		"FetchIsolationLevel":       kgo.FetchIsolationLevel(kgo.ReadUncommitted()),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := New(joiners("a"), Config{Brokers: noBrokers, Kafka: []kgo.Opt{option}})
			wantError(t, err, "Config.Kafka", name)
		})
	}
}

func TestKafkaOptionsForConnectingAreAccepted(t *testing.T) {
	dial := func(context.Context, string, string) (net.Conn, error) {
		t.Error("New dialed")
		return nil, net.ErrClosed
	}
	for name, option := range map[string]kgo.Opt{
		"DialTLS":       kgo.DialTLS(),
		"DialTLSConfig": kgo.DialTLSConfig(&tls.Config{ServerName: "kafka.invalid"}),
		"SASL":          kgo.SASL(plain.Auth{User: "user", Pass: "pass"}.AsMechanism()),
		"Dialer":        kgo.Dialer(dial),
		"compression":   kgo.ProducerBatchCompression(kgo.ZstdCompression()),
		"ClientID":      kgo.ClientID("mine"),
		"timeout":       kgo.TransactionTimeout(time.Minute),
		"Rack":          kgo.Rack("r"),
	} {
		if _, err := New(joiners("a"), Config{Brokers: noBrokers, Kafka: []kgo.Opt{option}}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
