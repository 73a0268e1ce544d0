package main

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor/processortest"
)

func Example() {
	os.Unsetenv("BROKERS")
	main()
	// Output:
	// Three devices send a heartbeat every 10 s, for ten minutes.
	// The boiler is off from minute 2 to minute 5, and the pump breaks in minute 7.
	//
	// minute 3  ALARM      the boiler has been silent for 60 s
	// minute 5  all clear  the boiler is back after 180 s
	// minute 8  ALARM      the pump has been silent for 60 s
}

func wantAlarms(t *testing.T, d *processortest.Driver, want ...Alarm) {
	t.Helper()
	same := func(a, b Alarm) bool { return a.At.Equal(b.At) && a.LastSeen.Equal(b.LastSeen) && a.Over == b.Over }
	if got := processortest.ReadValues(d, alarms); !slices.EqualFunc(got, want, same) {
		t.Fatalf("the alarms are %v, want %v", got, want)
	}
}

func TestOneAlarmForEachSilence(t *testing.T) {
	d := processortest.New(t, newGraph(), processortest.Config{})
	last := d.Now().Add(-time.Hour)
	processortest.Send(d, heartbeats, "pump", []byte{}, processortest.At(last))
	processortest.Send(d, heartbeats, "pump", []byte{}, processortest.At(last.Add(-time.Second))) // overtaken
	d.AdvanceEventTime(last.Add(patience - time.Millisecond))
	wantAlarms(t, d)

	d.Crash()
	d.AdvanceEventTime(last.Add(10 * patience))
	wantAlarms(t, d, Alarm{At: last.Add(patience), LastSeen: last})

	processortest.Send(d, heartbeats, "pump", []byte{})
	wantAlarms(t, d, Alarm{At: d.Now(), LastSeen: last, Over: true})
}

func TestAlarmWhenAllDevicesAreSilent(t *testing.T) {
	d := processortest.New(t, newGraph(), processortest.Config{})
	last := d.Now()
	processortest.Send(d, heartbeats, "pump", []byte{})
	d.AdvanceWallClock(2 * patience)
	wantAlarms(t, d, Alarm{At: last.Add(patience), LastSeen: last})
}
