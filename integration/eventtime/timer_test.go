package eventtime_test

import (
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func TestVeryManyTimersFallDueAtOnce(t *testing.T) {
	const perTransaction = 20_000
	timers := int64(200_000)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		timers = 2 * perTransaction // the race detector slows the store down tenfold
	}
	j := newJob(t, 1)
	op := processor.NewOperator(j.graph, "alarm", codec.String)
	alarm, out := op.EventTimer("alarm"), processor.NewOutput[string](op)
	j.timed(j.in).Process(op, func(c *record, _ string) error { alarm.Set(c, c.Time().Add(time.Minute)); return nil })
	alarm.OnFire(func(c *record) error { out.Emit(c, "rings"); return nil })
	out.To(texts(j.out))
	records := make([]*kgo.Record, timers)
	for n := range records {
		records[n] = at(strconv.Itoa(n), 1)
		j.expect(strconv.Itoa(n), "rings")
	}
	j.send(0, append(records, at("last", 100))...)

	// The first instance stops among them.
	for _, fired := range []int64{1, timers} {
		i := j.start()
		i.Await(func() error { return j.reaches(j.out, fired) })
		if fired == timers {
			i.awaitOutput()
		}
		i.Stop()
	}
	output := j.kafka.Read(t, j.out)
	j.must(j.compare(output))

	// Each transaction's marker leaves a gap in the offsets.
	first := 0
	for n, r := range output {
		if n > 0 && r.Offset > output[n-1].Offset+1 {
			first = n
		}
		if n-first > perTransaction {
			t.Fatalf("one transaction holds over %d of the timers", perTransaction)
		}
	}
}

func TestProcessingTimersFireAfterARestart(t *testing.T) {
	j := newJob(t, 1)
	// Until the restart the alarms only snooze.
	build := func(awake bool) {
		j.graph = processor.NewGraph(j.name)
		op := processor.NewOperator(j.graph, "alarm", codec.String)
		alarm, out := op.ProcessingTimer("alarm"), processor.NewOutput[string](op)
		processor.From(j.graph, texts(j.in)).Process(op, func(c *record, v string) error {
			if v == "cancel" {
				alarm.Cancel(c)
				return nil
			}
			d, err := time.ParseDuration(v)
			alarm.Set(c, c.Now().Add(d))
			return err
		})
		alarm.OnFire(func(c *record) error {
			if awake {
				out.Emit(c, "rings")
			} else {
				alarm.Set(c, c.Now().Add(time.Second))
			}
			return nil
		})
		out.To(texts(j.out))
	}
	build(false)
	set := kgo.KeyStringRecord
	j.send(0, set("overdue", "1ms"), set("soon", "4s"), set("far", "1h"), set("cancelled", "1ms"), set("cancelled", "cancel"))
	i := j.start()
	i.awaitCommitted(j.in, 0)
	i.Stop()

	build(true)
	j.config.StateDir = t.TempDir()
	j.expect("overdue", "rings")
	j.expect("soon", "rings")
	j.start().finish()
}
