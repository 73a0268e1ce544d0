package main

import (
	"time"

	"github.com/caddis-go/caddis/examples/internal/sandbox"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// patience is how long a device may be silent.
const patience = time.Minute

// An Alarm says that a device has fallen silent or, if Over is set, that it is back.
type Alarm struct {
	At       time.Time
	LastSeen time.Time
	Over     bool
}

// Both topics are keyed by device. A heartbeat says all by its key and timestamp.
var (
	heartbeats = processor.NewTopic(sandbox.Name("heartbeats"), codec.String, codec.Bytes)
	alarms     = processor.NewTopic(sandbox.Name("alarms"), codec.String, codec.JSON[Alarm]())
)

func newGraph() *processor.Graph {
	g := processor.NewGraph(sandbox.Name("watchdog"))
	device := processor.NewOperator(g, "device", codec.String)
	lastSeen := state.NewValue(device, "last-seen", codec.JSON[time.Time]())
	alarm := processor.NewOutput[Alarm](device)
	alarm.To(alarms)

	// The timer goes by event time, so an app that was down reads the heartbeats it has missed before it raises an alarm.
	silence := device.EventTimer("silence")
	silence.OnFire(func(c *processor.Context[string]) error {
		last, _ := lastSeen.Get(c)
		alarm.Emit(c, Alarm{At: c.Time(), LastSeen: last})
		return nil
	})

	// If all devices fall silent, no record moves event time. The wall clock then takes over.
	beats := processor.From(g, heartbeats).RecordTime(5*time.Second, processor.WallClockWhenIdle())
	beats.Process(device, func(c *processor.Context[string], _ []byte) error {
		last, known := lastSeen.Get(c)
		if !c.Time().After(last) {
			return nil // a later heartbeat has overtaken this one
		}
		if _, ticking := silence.Get(c); known && !ticking {
			alarm.Emit(c, Alarm{At: c.Time(), LastSeen: last, Over: true})
		}
		lastSeen.Put(c, c.Time())
		silence.Set(c, c.Time().Add(patience))
		return nil
	})
	return g
}
