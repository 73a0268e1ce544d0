package processor

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
)

func newRulesStage(t *testing.T) *stage {
	s := newStage(t)
	if err := s.cluster.CreateTopic("rules", 3, nil); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *stage) produceRules(rules ...*kgo.Record) {
	for _, rule := range rules {
		rule.Topic = "rules"
	}
	if err := s.client.ProduceSync(s.ctx, rules...).FirstErr(); err != nil {
		s.Fatal(err)
	}
}

// ask returns the output for one record.
func (s *stage) ask(pair string) string {
	s.produce(pair)
	for s.ctx.Err() == nil {
		if got := s.client.PollRecords(s.ctx, 1).Records(); len(got) > 0 {
			return string(got[0].Value)
		}
	}
	s.Fatalf("no output for %q", pair)
	return ""
}

// awaitAnswer asks until the answer is want, since a change of the rules takes its own time.
func (s *stage) awaitAnswer(pair, want string) {
	for got := ""; got != want; {
		got = s.ask(pair)
	}
}

func TestReferenceDataIsLoadedBeforeWaitingEvents(t *testing.T) {
	s := newRulesStage(t)
	s.produce("21=0000000", "abc=0019999")
	s.produceRules(records(numberedKeys(0, 20_000)...)...)
	s.produceRules(records("0000000=b", "0019999=c")...)
	s.start(s.app(ruling(compileRule)))
	s.expect("0:21=B", "3:abc=C")
}

func TestRunFollowsBroadcastState(t *testing.T) {
	s := newRulesStage(t)
	s.start(s.app(ruling(compileRule)))
	s.awaitAnswer("21=*", "0")
	s.produceRules(records("a=1", "b=2", "c=3", "d=4", "e=5")...)
	s.awaitAnswer("21=*", "5 a:1 b:2 c:3 d:4 e:5")
	s.produceRules(append(records("a=6"), tombstoneFor("c"), tombstoneFor("e"))...)
	s.awaitAnswer("abc=*", "3 a:6 b:2 d:4")
}

func TestRunLoadsOnlyCommittedBroadcastState(t *testing.T) {
	s := newRulesStage(t)
	writer, err := kgo.NewClient(kgo.SeedBrokers(s.cluster.ListenAddrs()...), kgo.TransactionalID("rules"), kgo.DefaultProduceTopic("rules"))
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	for _, rule := range []string{"a=committed", "a=aborted"} {
		for _, err := range []error{
			writer.BeginTransaction(), writer.ProduceSync(s.ctx, records(rule)...).FirstErr(), writer.EndTransaction(s.ctx, rule == "a=committed"),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	s.produce("21=*")
	s.start(s.app(ruling(compileRule)))
	s.expect("0:21=1 a:COMMITTED")
}

func TestRunStopsOnABadBroadcastRecordUntilItIsMended(t *testing.T) {
	s := newRulesStage(t)
	app, ended := s.app(ruling(compileRule)), make(chan error, 1)
	go func() { ended <- app.Run(s.ctx) }()
	s.awaitAnswer("21=*", "0")
	s.produceRules(records("a=!")...)
	cure := []string{`broadcast topic "rules"`, `key "a"`, "offset 0", errFault.Error(), "write a good record or a tombstone"}
	wantError(t, <-ended, cure...)

	s.produce("21=a")
	wantError(t, app.Run(s.ctx), cure...)
	s.produceRules(records("a=mended")...)
	s.start(app)
	s.expect("0:21=MENDED")
}

func TestRunNamesAMissingBroadcastTopic(t *testing.T) {
	s := newStage(t)
	wantError(t, s.app(ruling(compileRule)).Run(s.ctx), `["rules"] do not exist`)
}

// awaitStatus polls the app, asking the broker for something in between.
func (s *stage) awaitStatus(app *App, done func(Status) bool) {
	for !done(app.Status()) {
		if err := s.client.Ping(s.ctx); err != nil {
			s.Fatalf("the status stays %+v: %v", app.Status(), err)
		}
	}
}

// activeKey returns a key that the app processes.
func activeKey(app *App) (key string, keyGroup int32) {
	for i := 0; ; i++ {
		key = fmt.Sprint(i)
		keyGroup = int32(kafka.PartitionOf([]byte(key), 4))
		if roleOf(app.Status(), keyGroup) == Active {
			return key, keyGroup
		}
	}
}

func roleOf(status Status, keyGroup int32) Role {
	for _, g := range status.KeyGroups {
		if g.KeyGroup == keyGroup {
			return g.Role
		}
	}
	return ""
}

func TestBroadcastStateIsNeverOlderAfterAMove(t *testing.T) {
	s := newRulesStage(t)
	s.produceRules(records("a=old")...)
	stuck, release := context.WithCancel(s.ctx)
	defer release()
	quick, slow := s.app(ruling(compileRule)), s.app(ruling(func(k, v string) (string, error) {
		if v == "new" {
			<-stuck.Done()
		}
		return compileRule(k, v)
	}))
	stopQuick := s.start(quick)
	s.start(slow)
	for _, app := range []*App{quick, slow, quick} {
		s.awaitStatus(app, func(status Status) bool {
			return len(slices.DeleteFunc(status.KeyGroups, func(g KeyGroupStatus) bool { return g.Role != Active })) == 2
		})
	}
	moving, keyGroup := activeKey(quick)
	staying, _ := activeKey(slow)
	s.produceRules(records("a=new")...)
	s.awaitAnswer(moving+"=a", "NEW")

	stopQuick()
	s.awaitStatus(slow, func(status Status) bool { return roleOf(status, keyGroup) != Standby })
	s.produce(moving + "=a")
	for range 10 { // the key group that moved has all this time to answer too early
		if got := s.ask(staying + "=none"); got != "" {
			t.Fatalf("the key group that moved saw %q", got)
		}
	}
	release()
	s.expect(fmt.Sprintf("%d:%s=NEW", keyGroup, moving))
}
