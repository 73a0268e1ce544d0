package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/admin"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func (w *world) skip(offset int, more ...string) outcome {
	return w.caddis(append([]string{"skip", "--app", "shop", "--topic", "in", "--partition", "0", "--offset", strconv.Itoa(offset)}, more...)...)
}

func TestSkipTakesOnlyTheRecordOnWhichTheAppRests(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	w.send("in", "k", "a", "k", "bad\x1b[0m", "k", "bad too", "k", "b")
	w.start("shop", joining).fails("--topic in --partition 0 --offset 1")

	w.skip(0, "--yes").exits(exitFailed, "already past offset 0")
	w.skip(2, "--yes").exits(exitFailed, "rests on offset 1")
	w.skip(1, "--topic", "ni").exits(exitFailed, "it has read: in")
	w.skip(1, "--partition", "1").exits(exitFailed, "partition 1")
	w.skip(1).exits(exitRefused, `value:  "bad\x1b[0m"`, "no terminal", "--yes")
	w.skip(1, "--dry-run", "--json").exits(exitDone, `"value_base64": "YmFkG1swbQ=="`, `"applied": false`)
	if w.status("shop").Inputs[0].Skipping {
		t.Fatal("the record is skipped without consent")
	}
	w.skip(1, "--yes").exits(exitDone, "Done.")
	w.skip(1, "--yes", "--json").exits(exitDone, `"applied": true`)
	w.caddis("status", "--app", "shop").exits(exitDone, "shop is stopped", "lag 3", "to be skipped")
	w.skip(2, "--yes").exits(exitFailed, "has not tried offset 2")

	w.start("shop", joining).fails("--offset 2")
	w.skip(2, "--yes").exits(exitDone, "bad too")
	w.start("shop", joining).holds("op | all | k | - | ab").stop()
	w.skip(4, "--yes").exits(exitFailed, "nothing to skip")
	w.caddis("skip", "--app", "shop", "--lost").exits(exitDone, "nothing to do")
}

func TestSkipLostInput(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	w.send("in", "k", "a")
	w.start("shop", joining).caughtUp().stop()

	w.send("in", "k", "lost", "k", "lost", "k", "b")
	_, err := w.kafka.DeleteRecords(t.Context(), kadm.Offsets{"in": {0: {Topic: "in", At: 3}}})
	w.must(err)
	w.start("shop", joining).fails("deleted before")
	w.caddis("status", "--app", "shop").exits(exitDone, "offsets 1 to 2 were deleted")
	w.skip(1, "--yes").exits(exitFailed, "caddis skip --lost")
	w.caddis("skip", "--app", "shop", "--lost", "--yes").exits(exitDone, "offsets 1 to 2")
	w.start("shop", joining).holds("op | all | k | - | ab").stop()

	w.remove("in")
	w.caddis("skip", "--app", "shop", "--lost", "--yes").exits(exitDone, "nothing to do", "no longer exists")
	w.create("in", 1)
	w.send("in", "k", "c")
	w.start("shop", joining).fails("made anew")
	w.caddis("skip", "--app", "shop", "--lost", "--topic", "in", "--yes").exits(exitDone, "made anew")
	w.start("shop", joining).holds("op | all | k | - | abc").stop()
}

func TestNothingChangesARunningApp(t *testing.T) {
	w := newWorld(t)
	w.create("in", 2)
	w.send("in", "k", "a")
	app := w.start("shop", joining).caughtUp()
	s, dir := w.status("shop"), filepath.Join(t.TempDir(), "saved")
	if id := s.Instances[0].ID; len(id) != 12 || s.KeyGroups[1].Owner != id || s.KeyGroups[1].Committed.IsZero() {
		t.Errorf("status: %+v", s)
	}
	w.caddis("status", "--app", "shop").exits(exitDone, "shop is running: 1 instance, 2 key groups, lag 0.", "r1    0-1", "shop-changelog  changelog  2")
	w.caddis("savepoint", "create", "--app", "shop", dir).exits(exitDone)
	for _, args := range [][]string{{"reset"}, {"delete"}, {"skip", "--lost"}, {"savepoint", "restore", dir}} {
		w.caddis(append(args, "--app", "shop", "--yes")...).exits(exitRefused, "the app is running")
	}
	app.holds("op | all | k | - | a").stop()

	client, err := admin.Connect(t.Context(), admin.Config{Brokers: w.fake.ListenAddrs()})
	w.must(err)
	defer client.Close()
	plan, err := client.PlanDelete(t.Context(), "shop")
	w.must(err)
	w.send("in", "k", "b")
	app = w.start("shop", joining).caughtUp()
	if err := plan.Apply(t.Context()); !errors.Is(err, admin.ErrRunning) {
		t.Fatalf("a plan was applied to an app that has started since: %v", err)
	}
	app.stop()
	if err := plan.Apply(t.Context()); err == nil || !strings.Contains(err.Error(), "since the plan was made") {
		t.Fatalf("a plan was applied to an app that has run since: %v", err)
	}
}

// counting is another graph than joining under the same names, which only an app without state takes.
func counting(g *processor.Graph) {
	ones := processor.Map(texts(g, "in"), func(*processor.Context[string], string) (int64, error) { return 1, nil })
	ones.Reduce("op", codec.Int64, func(a, b int64) int64 { return a + b })
}

func TestResetStartsAnewWithOldStateDirectories(t *testing.T) {
	w := newWorld(t)
	w.create("in", 2)
	w.send("in", "k", "a", "k", "b")
	w.start("shop", shuffling).holds("op | result | k | - | ab").stop()
	w.caddis("reset", "--app", "shop").exits(exitRefused, `"shop-shuffle-x"`, `read "in" again`)
	w.caddis("reset", "--app", "shop", "--yes").exits(exitDone)
	w.caddis("state", "dump", "--app", "shop").prints()
	w.caddis("status", "--app", "shop").exits(exitDone, "lag unknown.")
	w.start("shop", counting).holds("op | result | k | - | 2").stop()
	w.caddis("reset", "--app", "shop", "--key-groups", "5", "--dry-run").exits(exitDone, "will not start with 5 key groups")

	w.remove("shop-changelog")
	w.caddis("status", "--app", "shop").exits(exitDone, "the changelog was deleted")
	w.caddis("state", "dump", "--app", "shop").exits(exitFailed, "the changelog was deleted")
	w.caddis("reset", "--app", "shop", "--yes").exits(exitDone, "for 2 key groups")
	w.start("shop", shuffling).holds("op | result | k | - | ab").stop()

	w.remove("shop-changelog")
	_, err := w.kafka.DeleteGroup(t.Context(), "shop")
	w.must(err)
	w.caddis("reset", "--app", "shop", "--yes").exits(exitNotFound, "--vanished")
	w.caddis("reset", "--app", "shop", "--yes", "--vanished").exits(exitDone, `"shop-shuffle-x"`, "for 2 key groups")
	w.start("shop", counting).holds("op | result | k | - | 2").stop()

	w.remove("in")
	w.create("in", 3)
	w.send("in", "k", "c")
	w.caddis("reset", "--app", "shop", "--yes").exits(exitDone, "for 3 key groups")
	w.start("shop", joining).holds("op | all | k | - | c").stop()
}

func TestResetKeepsTheChangelogsOwnSettings(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	w.create("shop-changelog", 1, "cleanup.policy=compact", "max.message.bytes=5000000")
	w.send("in", "k", "a")
	w.start("shop", joining).caughtUp().stop()
	w.caddis("reset", "--app", "shop", "--yes").exits(exitDone)
	described, err := w.kafka.DescribeTopicConfigs(t.Context(), "shop-changelog")
	w.must(err)
	if !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.MaybeValue() == "5000000" }) {
		t.Error("max.message.bytes is lost")
	}
}

func windowed(g *processor.Graph) {
	processor.ReduceWindow(texts(g, "in").RecordTime(0), "w", processor.Tumbling(time.Minute), codec.String, concat)
}

func TestResetAndDeleteLeaveOthersTopicsAlone(t *testing.T) {
	w := newWorld(t)
	asCaddisWould := []string{"cleanup.policy=delete", "segment.bytes=67108864", "retention.bytes=-1"}
	w.create("in", 1)
	w.create("shop-out", 1)
	w.create("shop-shuffle-notes", 1, append(asCaddisWould, "retention.ms=-1")...)
	w.create("shop-late", 1, append(asCaddisWould, "retention.ms=2592000000")...)
	w.create("shop-carried-away", 1)
	w.send("shop-late", "a user's", "record")
	w.send("in", "k", "a")
	w.start("shop-shuffle-x", func(g *processor.Graph) { shuffling(g); windowed(g) }).caughtUp().stop()
	others := w.topics()
	w.start("shop", func(g *processor.Graph) {
		shuffling(g)
		texts(g, "in").To(processor.NewTopic("shop-out", codec.String, codec.String))
	}).caughtUp().stop()

	w.caddis("reset", "--app", "shop", "--yes").exits(exitDone, `"shop-shuffle-notes" stays`)
	if got := w.topics(); !slices.Equal(got, slices.Sorted(slices.Values(append(slices.Clone(others), "shop-changelog")))) {
		t.Fatalf("after reset the topics are %q, want the changelog and %q", got, others)
	}
	w.caddis("delete", "--app", "shop", "--yes").exits(exitDone, `"shop-late" stays`)
	w.caddis("reset", "--app", "shop", "--yes", "--vanished", "--key-groups", "1", "--dry-run").exits(exitDone, `"shop-shuffle-x-shuffle-x" stays`)
	if got := w.topics(); !slices.Equal(got, others) {
		t.Fatalf("after delete the topics are %q, want %q", got, others)
	}
	w.caddis("delete", "--app", "shop", "--yes").exits(exitNotFound, "the apps here are shop-shuffle-x")
	w.caddis("delete", "--app", "shop-shuffle-x", "--yes").exits(exitDone, `delete the topic "shop-shuffle-x-late"`)
	if got := w.topics(); slices.ContainsFunc(got, func(name string) bool { return strings.HasPrefix(name, "shop-shuffle-x") }) {
		t.Fatalf("delete has left some of %q", got)
	}
}

func TestOtherProgramsAreNoApps(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	w.create("streams-store-changelog", 1, "cleanup.policy=compact")
	w.create("empty-changelog", 1, "cleanup.policy=compact")
	w.send("streams-store-changelog", "\x02k", "\x01could be an entry")
	w.must(w.kafka.CommitAllOffsets(t.Context(), "consumer", kadm.Offsets{"in": {0: {Topic: "in"}}}))
	w.caddis("status").exits(exitDone, "no Caddis app")
	w.start("shop", joining).caughtUp().stop()
	_, err := w.kafka.DeleteGroup(t.Context(), "shop") // as when its offsets have expired
	w.must(err)

	w.caddis("status").prints("APP", "shop")
	for _, name := range []string{"streams-store", "empty", "consumer", "shpo"} {
		w.caddis("delete", "--app", name, "--yes").exits(exitNotFound, "the apps here are shop")
	}
	w.caddis("reset", "--app", "consumer", "--yes", "--vanished", "--key-groups", "1").exits(exitNotFound, "another program")

	w.start("shop", joining).caughtUp().stop()
	w.remove("shop-changelog")
	w.create("shop-changelog", 1)
	w.send("shop-changelog", "another", "program's")
	w.caddis("reset", "--app", "shop", "--yes").exits(exitNotFound, "not one that Caddis wrote")
}

// Each command is interrupted before each of its writes in turn, until it gets through.
func TestAnInterruptedResetOrDeleteCanBeRunAgain(t *testing.T) {
	for _, command := range []string{"reset", "delete"} {
		for writes := range map[string]int32{"reset": 6, "delete": 4}[command] {
			t.Run(fmt.Sprint(command, " after ", writes), func(t *testing.T) {
				w := newWorld(t)
				w.create("in", 2)
				w.send("in", "k", "a")
				w.start("shop", shuffling).holds("op | result | k | - | a").stop()

				ctx, interrupt := context.WithCancel(t.Context())
				var seen atomic.Int32
				w.fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
					isWrite := slices.Contains([]kmsg.Key{kmsg.OffsetCommit, kmsg.DeleteTopics, kmsg.CreateTopics, kmsg.DeleteGroups}, kmsg.Key(request.Key()))
					if !isWrite || seen.Add(1) != writes+1 {
						return nil, nil, false
					}
					interrupt()
					return nil, errors.New("interrupted"), true
				})
				w.caddisUntil(ctx, command, "--app", "shop", "--yes").exits(exitInterrupted, "run the same command again")
				if writes == 1 {
					w.start("shop", shuffling).fails("changelog")
				}
				w.caddis(command, "--app", "shop", "--yes").exits(exitDone)
				if command == "reset" {
					w.start("shop", counting).holds("op | result | k | - | 1").stop()
				} else if w.caddis("status", "--app", "shop").exits(exitNotFound); !slices.Equal(w.topics(), []string{"in"}) {
					t.Errorf("the topics are %q", w.topics())
				}
			})
		}
	}
}

func TestSavepointCommands(t *testing.T) {
	w := newWorld(t)
	dir := filepath.Join(t.TempDir(), "saved")
	w.create("in", 2)
	w.send("in", "k", "a")
	w.start("shop", joining).caughtUp().stop()
	w.caddis("savepoint", "create", "--app", "shpo", dir).exits(exitNotFound, "the apps here are shop")
	w.caddis("savepoint", "create", "--app", "shop", dir).exits(exitDone, "a savepoint of shop")
	w.caddis("savepoint", "restore", "--app", "copy", dir).exits(exitRefused, "copy-changelog", "--yes")
	w.caddis("savepoint", "restore", "--app", "copy", "--input", "in", dir).exits(exitUsage, "old=new")
	w.caddis("savepoint", "restore", "--app", "copy", "--dry-run", dir).exits(exitDone, "The plan for copy")
	w.caddis("status").prints("APP", "shop")
	w.caddis("savepoint", "restore", "--app", "copy", "--yes", dir).exits(exitDone, "Done.")
	w.send("in", "k", "b")
	w.start("copy", joining).holds("op | all | k | - | ab").stop()

	clear(w.env)
	w.caddis("savepoint", "inspect", dir).exits(exitDone, "Key groups: 2.", "op        all")
	w.caddis("savepoint", "inspect", "--json", dir).exits(exitDone, `"app": "shop"`)
	w.caddis("savepoint", "inspect", t.TempDir()).exits(exitFailed)
}

func TestRescaledInputIsCountedSkippedAndDeleted(t *testing.T) {
	w := newWorld(t)
	dir := filepath.Join(t.TempDir(), "saved")
	w.create("old", 2)
	w.create("in", 1)
	w.send("old", "k", "a")
	w.start("shop", joiningFrom("old")).caughtUp().stop()
	w.send("old", "k", "bad", "k", "b")
	w.caddis("savepoint", "create", "--app", "shop", dir).exits(exitDone)
	w.caddis("savepoint", "restore", "--app", "shop", "--key-groups", "1", "--input", "old=in", "--yes", dir).exits(exitDone)
	w.caddis("status", "--app", "shop").exits(exitDone, "1 key group, lag 2.", "unread records of in")

	_, command, _ := strings.Cut(w.start("shop", joining).fails("caddis skip"), "caddis skip")
	w.caddis(strings.Fields("skip --yes"+command)...).exits(exitDone, `a copy of the record at topic "old"`, "value:  bad")
	w.send("in", "k", "c")
	w.start("shop", joining).holds("op | all | k | - | abc").stop()
	if w.caddis("delete", "--app", "shop", "--yes").exits(exitDone); !slices.Equal(w.topics(), []string{"in", "old"}) {
		t.Errorf("the topics are %q", w.topics())
	}
}

func TestCarriedInputOutlastsAResetAndStaysForAClone(t *testing.T) {
	w := newWorld(t)
	before, after := filepath.Join(t.TempDir(), "before"), filepath.Join(t.TempDir(), "after")
	w.create("old", 2)
	w.create("in", 1)
	w.send("old", "k", "a")
	w.start("shop", joiningFrom("old")).caughtUp().stop()
	w.send("old", "k", "b")
	w.caddis("savepoint", "create", "--app", "shop", before).exits(exitDone)
	w.caddis("savepoint", "restore", "--app", "shop", "--key-groups", "1", "--input", "old=in", "--yes", before).exits(exitDone)
	w.caddis("savepoint", "create", "--app", "shop", after).exits(exitDone)

	w.caddis("reset", "--app", "shop", "--yes").exits(exitDone)
	w.caddis("savepoint", "restore", "--app", "copy", "--yes", after).exits(exitDone)
	w.caddis("delete", "--app", "shop", "--yes").exits(exitDone, `the app "copy" has yet to read it`)
	w.start("copy", joining).holds("op | all | k | - | ab").stop()
}

func TestCarriedTopicsGoOnceTheirRecordsHaveExpired(t *testing.T) {
	w := newWorld(t)
	dir := filepath.Join(t.TempDir(), "saved")
	w.create("in", 1)
	w.send("in", "k", "a")
	w.start("shop", joining).caughtUp().stop()
	w.caddis("savepoint", "create", "--app", "shop", dir).exits(exitDone)
	const needed = "shop-carried-ffffffffffff"
	w.create(needed, 1)
	w.send(needed, "k", "unread")
	for i, command := range [][]string{{"savepoint", "restore", dir}, {"reset"}} {
		expired := fmt.Sprintf("shop-carried-%012x", i)
		w.create(expired, 1)
		w.send(expired, "k", "old")
		_, err := w.kafka.DeleteRecords(t.Context(), kadm.Offsets{expired: {0: {Topic: expired, At: 1}}})
		w.must(err)
		w.caddis(append(command, "--app", "shop", "--yes")...).exits(exitDone, expired)
		if got := w.topics(); !slices.Equal(got, []string{"in", needed, "shop-changelog"}) {
			t.Fatalf("after %s the topics are %q", command, got)
		}
	}
}
