package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
)

func TestAStalledDiskDoesNotHoldUpTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s sizes
		s.init()
		state, disk := keyed.Identity{Operator: "shop", Name: "sold"}, make(chan int64, 1)
		defer close(disk)
		go s.serve(t.Context(), func() map[keyed.Identity]int64 { return map[keyed.Identity]int64{state: <-disk} })
		expect := func(size int64, wait time.Duration) {
			t.Helper()
			synctest.Wait()
			began := time.Now()
			if got := s.get()[state]; got != size || time.Since(began) != wait {
				t.Errorf("got %d after %v, want %d after %v", got, time.Since(began), size, wait)
			}
		}
		disk <- 1
		expect(1, 0)
		expect(1, 0) // without a new estimate
		time.Sleep(sizesShelfLife)
		expect(1, sizesPatience)
		expect(1, 0)
		disk <- 2
		expect(2, 0)
	})
}
