package memo

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersShareACallAndAFailureExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		table := New(func(int) (int32, error) {
			if call := calls.Add(1); call > 1 {
				return call, nil
			}
			return 0, errors.New("away")
		})
		for _, want := range []int32{0, 2, 2} {
			var callers sync.WaitGroup
			for range 20 {
				callers.Go(func() {
					if got, err := table.Get(1); got != want || (err != nil) != (want == 0) {
						t.Errorf("got %d, %v, want %d", got, err, want)
					}
				})
			}
			callers.Wait()
			time.Sleep(FailureLife)
		}
	})
}

func TestSizeIsBoundedAndFailuresGoFirst(t *testing.T) {
	calls := 0
	table := New(func(key int) (int, error) {
		if key < 0 {
			return 0, errors.New("bad")
		}
		calls++
		return key, nil
	})
	for i := range 2 * Capacity {
		_, _ = table.Get(i % 100)
		_, _ = table.Get(-1 - i)
	}
	if calls != 100 {
		t.Errorf("100 good keys among bad ones took %d calls", calls)
	}
	for key := range Capacity + 50 {
		if got, _ := table.Get(key); got != key {
			t.Fatalf("key %d gave %d", key, got)
		}
	}
	if size := len(*table.entries.Load()); size != Capacity {
		t.Errorf("it holds %d results", size)
	}
}
