package rebalance_test

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/integration/internal/child"
	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/guest"
	"github.com/caddis-go/caddis/integration/internal/proxy"
	"github.com/caddis-go/caddis/processor"
)

// An instance has a disk and a network of its own. It runs in the test's process, unless it is spawned.
type instance struct {
	*job
	settings   settings
	proxy      *proxy.Proxy
	*guest.Run // the latest in this process
}

// instance returns one that has yet to start.
func (j *job) instance() *instance {
	in := &instance{job: j, settings: j.settings, proxy: proxy.New(j.t, j.cluster.Brokers)}
	in.settings.Proxy, in.settings.Dir = in.proxy.Addr(), j.t.TempDir()
	in.settings.onRecord = func() { j.handled.Add(1) }
	return in
}

// fleet starts instances, and waits until they have settled.
func (j *job) fleet(size int) (fleet []*instance) {
	j.t.Helper()
	for range size {
		fleet = append(fleet, j.instance().start())
	}
	j.awaitBalance(fleet...)
	return fleet
}

func (in *instance) start() *instance {
	in.Run = guest.Start(in.t, in.settings.graph(), in.settings.config())
	in.t.Cleanup(in.proxy.Heal) // before the run is waited for
	return in
}

// spawn starts the instance in a process that can be killed and frozen, and waits until it commits.
func (in *instance) spawn() *child.Process {
	process := counter.Start(in.t, in.settings)
	in.roundTrip()
	return process
}

// starve keeps the instance from reading any records, until the trap is released.
func (in *instance) starve() *proxy.Trap {
	return in.proxy.On(kmsg.Fetch, proxy.Rule{Do: proxy.HoldRequest})
}

func (in *instance) awaitLog(pattern string) {
	in.t.Helper()
	awaitLog(in.job, in.Output.String, pattern)
}

func awaitLog(j *job, log func() string, pattern string) {
	j.t.Helper()
	wanted := regexp.MustCompile(pattern)
	cluster.Eventually(j.t, func() error {
		if !wanted.MatchString(log()) {
			return fmt.Errorf("nothing in the log matches %s", pattern)
		}
		return nil
	})
}

// awaitBalance waits until the instances are ready, share the key groups evenly, and have all standbys caught up.
func (j *job) awaitBalance(fleet ...*instance) {
	j.t.Helper()
	standbys := min(max(j.settings.Standbys, 1), len(fleet)-1)
	if j.settings.Standbys == processor.NoStandbys {
		standbys = 0
	}
	cluster.Eventually(j.t, func() error {
		var loads []int
		active, standing := make([]int, j.keyGroups), make([]int, j.keyGroups)
		for _, in := range fleet {
			status, load := in.Status(), 0
			for _, g := range status.KeyGroups {
				switch {
				case g.Role == processor.Active:
					active[g.KeyGroup]++
					load++
				case g.Role == processor.Standby && g.Restored == 1:
					standing[g.KeyGroup]++
				default:
					return fmt.Errorf("instance %s has %+v", status.Instance, g)
				}
			}
			if !status.Ready {
				return fmt.Errorf("not ready: %+v", status)
			}
			loads = append(loads, load)
		}
		if slices.Max(loads) > slices.Min(loads)+1 || slices.Min(active) != 1 || slices.Max(active) != 1 || slices.Min(standing) < standbys {
			return fmt.Errorf("the instances have %v key groups, which have %v owners and %v standbys", loads, active, standing)
		}
		return nil
	})
}

// lag adds up the lags of all key groups.
func lag(status processor.Status) (sum int64) {
	for _, g := range status.KeyGroups {
		sum += g.Lag
	}
	return sum
}
