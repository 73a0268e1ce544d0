package main

import (
	"context"
	"errors"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor/processortest"
)

func Example() {
	os.Unsetenv("BROKERS")
	main()
	// Output:
	// Every 4 readings of a sensor make a row with their mean, and every 3 rows make an upload.
	//   measured  attic  [20 21 22 23 24 25 26 27]
	//   measured  cellar [11 11 12 12 13 13]
	//   measured  garden [5 6 6 8]
	//   uploaded  attic  21.50 °C
	//   uploaded  attic  25.50 °C
	//   uploaded  cellar 11.50 °C
	//
	// The app restarts. The garden's row is still in the buffer, and the cellar's window is half full.
	//   measured  cellar [14 14]
	//   measured  attic  [28 28 29 29]
	//   uploaded  garden 6.25 °C
	//   uploaded  cellar 13.50 °C
	//   uploaded  attic  28.50 °C
}

func TestAddObeysTheLaws(t *testing.T) {
	processortest.CheckReduce(t, add, processortest.Laws[float64, float64]{})
}

// A receiver stands for the other system.
type receiver struct {
	down    error
	batches [][]Row
}

func (r *receiver) upload(_ context.Context, batch []Row) error {
	if r.down == nil {
		r.batches = append(r.batches, batch)
	}
	return r.down
}

func (r *receiver) want(t *testing.T, batches ...[]Row) {
	t.Helper()
	if !reflect.DeepEqual(r.batches, batches) {
		t.Fatalf("the batches are %v, want %v", r.batches, batches)
	}
}

// firstBatch is what the readings 0 to 11 give.
var firstBatch = []Row{{"attic", 1.5, 3}, {"attic", 5.5, 7}, {"attic", 9.5, 11}}

func measure(d *processortest.Driver, from, to float64) {
	for degrees := from; degrees <= to; degrees++ {
		processortest.Send(d, readings, "attic", degrees)
	}
}

func TestACrashRepeatsAnUploadAndLosesNothing(t *testing.T) {
	var r receiver
	d := processortest.New(t, newGraph(r.upload), processortest.Config{})
	measure(d, 0, 10)
	d.Crash()
	r.want(t)

	d.PauseCommits()
	measure(d, 11, 11)
	d.Crash()
	r.want(t, firstBatch, firstBatch)
}

func TestWaitsForAReceiverThatIsDown(t *testing.T) {
	r := receiver{down: errors.New("down")}
	d := processortest.New(t, newGraph(r.upload), processortest.Config{})
	measure(d, 0, 15)
	if err := d.Retrying(); !errors.Is(err, r.down) {
		t.Fatalf("retrying after %v", err)
	}
	r.down = nil
	d.AdvanceWallClock(time.Minute)
	r.want(t, firstBatch)
}
