package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestCommand(t *testing.T) {
	binary := build(t)
	for name, test := range map[string]func(*site){
		"repairs an app":            repairsAnApp,
		"resets, saves and deletes": resetsSavesAndDeletes,
		"dumps what a model has":    dumpsWhatAModelHas,
		"cleans up when cut short":  cleansUpWhenCutShort,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, binary, 2))
		})
	}
}

func concat(a, b string) string { return a + b }

func (s *site) send(values ...string) (last *kgo.Record) {
	for _, v := range values {
		last = kgo.KeyStringRecord("k", v)
		s.kafka.Produce(s, s.in, last)
	}
	return last
}

// obey runs the command that an app's error names.
func (s *site) obey(failure error) {
	s.Helper()
	_, line, found := strings.Cut(fmt.Sprint(failure), "caddis skip ")
	if !found {
		s.Fatalf("the error names no caddis skip: %v", failure)
	}
	line, _, _ = strings.Cut(line, ";")
	args := append([]string{"skip"}, strings.Fields(strings.Replace(line, "--brokers HOST:PORT", "", 1))...)
	s.caddis(3, args...)
	s.caddis(0, append(args, "--yes")...)
}

func repairsAnApp(s *site) {
	graph := func(g *processor.Graph) {
		processor.Map(s.input(g), func(_ *processor.Context[string], v string) (string, error) {
			if v == "bad" {
				return "", errors.New("a bad record")
			}
			return v, nil
		}).Reduce("op", codec.String, concat)
	}
	s.send("a", "bad", "bad", "b")
	s.obey(s.start(graph).Wait())
	s.obey(s.start(graph).Wait())
	s.runUntil(graph, s.has("ab"))

	kept := s.send("lost", "lost", "c")
	deleted, err := s.kafka.Admin.DeleteRecords(s.Context(), kadm.Offsets{s.in: {kept.Partition: {Topic: s.in, Partition: kept.Partition, At: kept.Offset}}})
	s.must(errors.Join(err, deleted.Error()))
	s.obey(s.start(graph).Wait())
	s.runUntil(graph, s.has("abc"))

	s.kafka.DeleteTopic(s, s.in)
	s.kafka.CreateTopic(s, s.in, 2)
	s.send("d")
	s.obey(s.start(graph).Wait())
	s.runUntil(graph, s.has("abcd"))
}

func resetsSavesAndDeletes(s *site) {
	joinedBy := func(separator string) func(*processor.Graph) {
		return func(g *processor.Graph) {
			s.input(g).Shuffle("x", codec.String).Reduce("op", codec.String, func(a, b string) string { return a + separator + b })
			processor.ReduceWindow(s.input(g).RecordTime(0), "w", processor.Tumbling(1e9), codec.String, concat)
		}
	}
	dir := filepath.Join(s.TempDir(), "saved")
	s.send("a", "b")
	s.runUntil(joinedBy("+"), func() error {
		if err := s.has("a+b")(); err != nil {
			return err
		}
		s.caddis(3, "reset", "--yes")
		s.caddis(0, "savepoint", "create", dir)
		return nil
	})
	s.caddis(0, "reset", "--yes")
	s.runUntil(joinedBy("-"), s.has("a-b"))

	s.kafka.DeleteTopic(s, s.app+"-changelog")
	if err := s.start(joinedBy("*")).Wait(); !strings.Contains(err.Error(), "caddis reset") {
		s.Errorf("the error for a lost changelog names no caddis reset: %v", err)
	}
	s.caddis(0, "reset", "--yes")
	s.runUntil(joinedBy("*"), s.has("a*b"))

	s.caddis(0, "savepoint", "restore", "--yes", dir)
	s.send("c")
	s.runUntil(joinedBy("*"), s.has("a+b*c"))

	plan := s.caddis(0, "delete", "--yes", "--json")
	for _, topic := range []string{"-changelog", "-shuffle-x", "-late"} {
		if !strings.Contains(plan, `delete the topic \"`+s.app+topic) {
			s.Errorf("the topic %s is not in the plan %s", topic, plan)
		}
	}
	topics, err := s.kafka.Admin.ListTopics(s.Context())
	s.must(err)
	for name := range topics {
		if strings.HasPrefix(name, s.app) {
			s.Errorf("the topic %s is left", name)
		}
	}
	if s.caddis(4, "status"); !topics.Has(s.in) {
		s.Error("the input is gone")
	}
}

func dumpsWhatAModelHas(s *site) {
	random, model, records := rand.New(rand.NewPCG(1, 2)), map[string]string{}, []*kgo.Record(nil)
	graph := func(g *processor.Graph) {
		op := processor.NewOperator(g, "op", codec.String)
		items := state.NewMap(op, "items", codec.String, codec.String)
		s.input(g).Process(op, func(c *processor.Context[string], v string) error {
			switch item, value, _ := strings.Cut(v, "="); {
			case item == "":
				items.Clear(c)
			case value == "":
				items.Delete(c, item)
			default:
				items.Put(c, item, value)
			}
			return nil
		})
	}
	for round := range 3 {
		for i := range 5000 {
			key, item, value := fmt.Sprint("k", random.IntN(30)), fmt.Sprint("i", random.IntN(60)), fmt.Sprint(round, "/", i)
			switch place := "op\titems\t" + key + "\t"; {
			case random.IntN(100) == 0:
				item = ""
				maps.DeleteFunc(model, func(at, _ string) bool { return strings.HasPrefix(at, place) })
			case random.IntN(4) == 0:
				value = ""
				delete(model, place+item)
			default:
				model[place+item] = value
			}
			records = append(records, kgo.KeyStringRecord(key, item+"="+value))
		}
		s.kafka.Produce(s, s.in, records...)
		s.runUntil(graph, s.caughtUp)
		records = nil
	}
	check := func(when string) {
		got, lines := map[string]string{}, 0
		for line := range strings.Lines(s.caddis(0, "state", "dump")) {
			last := strings.LastIndexByte(line, '\t')
			got[line[:last]], lines = strings.TrimSpace(line[last:]), lines+1
		}
		if !maps.Equal(got, model) || lines != len(model) {
			s.Errorf("%s the dump has %d lines and differs from the model's %d entries", when, lines, len(model))
		}
	}
	check("before compaction")
	s.kafka.Compact(s, s.app+"-changelog")
	check("after compaction")
	s.must(s.caughtUp()) // the positions now lie behind aborted records
}

// fill gives the app one entry for each of so many keys.
func (s *site) fill(keys int) {
	const atOnce = 200_000
	for first := 0; first < keys; first += atOnce {
		var records []*kgo.Record
		for i := first; i < min(first+atOnce, keys); i++ {
			records = append(records, kgo.KeyStringRecord(fmt.Sprint("customer-", i), fmt.Sprint("a value of ", i)))
		}
		s.kafka.Produce(s, s.in, records...)
	}
	s.runUntil(func(g *processor.Graph) { s.input(g).Reduce("op", codec.String, concat) }, s.caughtUp)
}

func cleansUpWhenCutShort(s *site) {
	s.fill(50_000) // far more than a pipe holds
	for want, cut := range map[int]func(*os.Process, io.ReadCloser) error{
		0: func(_ *os.Process, output io.ReadCloser) error { return output.Close() },
		130: func(process *os.Process, output io.ReadCloser) error {
			err := process.Signal(os.Interrupt)
			_, _ = io.Copy(io.Discard, output)
			return err
		},
	} {
		cmd := s.command("state", "dump", "--app", s.app)
		output, err := cmd.StdoutPipe()
		s.must(errors.Join(err, cmd.Start()))
		_, err = bufio.NewReader(output).ReadString('\n')
		s.must(errors.Join(err, cut(cmd.Process, output)))
		err = cmd.Wait()
		if left, _ := os.ReadDir(s.tmp); cmd.ProcessState.ExitCode() != want || len(left) > 0 {
			s.Errorf("the dump ended with %v, want exit code %d; it left %v", err, want, left)
		}
	}
}
