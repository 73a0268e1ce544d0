package dashboard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/monitor"
)

type member struct {
	ID     string            `json:"id"`
	Host   string            `json:"host"`
	Self   bool              `json:"self"`
	Active []int32           `json:"active,omitempty"`
	Error  string            `json:"error,omitempty"`
	Status *processor.Status `json:"status,omitempty"`
}

// A stage serves the real page with made-up instances, for what a test cannot run or hold still. Its clock moves a second
// with each request, so that rates are exact.
type stage struct {
	http.Handler
	template processor.Status

	mu     sync.Mutex
	second int64
	scene  func(second int64) []member // nil for a server that is away
}

func newStage(t *testing.T) (*stage, *tab) {
	app, err := processor.New(shop(func(name string) string { return name }), processor.Config{Brokers: []string{"127.0.0.1:1"}})
	check(t, err)
	s := &stage{Handler: monitor.Handler(app), template: app.Status()}
	s.play(func(int64) []member {
		starting := app.Status()
		return []member{{Self: true, Status: &starting}}
	})
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return s, open(t, server.URL)
}

func (s *stage) play(scene func(second int64) []member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scene = scene
}

func at(second int64) time.Time { return time.Unix(1_800_000_000+second, 0) }

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/instances" {
		s.Handler.ServeHTTP(w, r)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scene == nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	s.second++
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"time": at(s.second), "instances": s.scene(s.second), "queryable": []any{}})
}

// fleet returns instances of which each handles 100 records and 10 commits a second. Nine of these take up to 2 ms, and one 5 to 7 ms.
func (s *stage) fleet(second int64, instances, keyGroups int32) (members []member) {
	for i := range instances {
		status := s.template
		status.Time, status.Phase, status.Instance, status.Ready = at(second), processor.Running, fmt.Sprint("id-", i), true
		status.TotalKeyGroups = int(keyGroups)
		status.Nodes = nil
		for _, node := range s.template.Nodes {
			node.Records = 100 * second
			status.Nodes = append(status.Nodes, node)
		}
		status.Commits = processor.Histogram{Count: 10 * second, Buckets: []processor.Bucket{
			{UpTo: 2 * time.Millisecond, Count: 9 * second}, {UpTo: 5 * time.Millisecond, Count: 9 * second}, {UpTo: 7 * time.Millisecond, Count: 10 * second},
		}}
		for g := range keyGroups {
			if g%instances == i {
				status.KeyGroups = append(status.KeyGroups, processor.KeyGroupStatus{KeyGroup: g, Role: processor.Active, Lag: 1})
			} else if (g+1)%instances == i {
				status.KeyGroups = append(status.KeyGroups, processor.KeyGroupStatus{KeyGroup: g, Role: processor.Standby})
			}
		}
		members = append(members, member{ID: status.Instance, Host: fmt.Sprint("shop-", i), Self: i == 0, Status: &status})
	}
	return members
}

func TestFromFourKeyGroupsToAThousand(t *testing.T) {
	t.Parallel()
	s, page := newStage(t)
	page.await("#health", "^Starting$")
	page.await("#hot", "Config.HotKeys")
	page.await("#answer", "state.Queryable")
	page.inspect("starting")

	s.play(func(second int64) []member {
		members := s.fleet(second, 2, 4)
		members[1].Status.KeyGroups[1] = processor.KeyGroupStatus{KeyGroup: 1, Role: processor.Restoring, Lag: 9000, Restored: 0.42, RestoreLeft: 35 * time.Second}
		members[1].Status.KeyGroups[3].Lag = 12_345
		return members
	})
	page.await("#health", "^Restoring$")
	page.await(".node.input .rate", `^200/s\|200/s$`)
	page.await("#counts dd", `^20/s\|1.11 ms\|6.8 ms\|`)
	page.await(".laggards", "Key group 1  restoring on shop-142%, 35 s leftKey group 3  active on shop-1lag 12.3K$")
	page.inspect("four")

	s.play(func(second int64) []member {
		members := s.fleet(second, 50, 1000)
		for i := range members[3].Status.KeyGroups {
			if g := &members[3].Status.KeyGroups[i]; g.Role == processor.Active {
				g.Role, g.Restored = processor.Restoring, float64(i)/40
			}
		}
		members[7].Status.KeyGroups[5].Lag = 1e6
		return members[:49]
	})
	page.await("#summary", "^49 instances +· +1,000 key groups")
	page.await(".node.input .rate", `^4.9K/s\|4.9K/s$`)
	for role, want := range map[string]int{"active": 960, "restoring": 20, "unowned": 20, "standby": 980, "behind": 1} {
		if got := page.count(".cell." + role); got != want {
			t.Errorf("%d cells are %s, want %d", got, role, want)
		}
	}
	page.inspect("thousand")

	// The second instance has restarted and counts from zero, and the third has no address.
	s.play(func(second int64) []member {
		members := s.fleet(second, 3, 6)
		for i := range members[1].Status.Nodes {
			members[1].Status.Nodes[i].Records = 0
		}
		members[2].Status, members[2].Error, members[2].Active = nil, "no address", []int32{2, 5}
		return members
	})
	page.await("#notices", "leave out 1 of 3 instances.*Config.Address")
	if rates := evaluate[string](page, `document.querySelector("#graph").textContent`); strings.Count(rates, "100/s") != page.count(".node:not(.broadcast)") {
		t.Errorf("just after a restart the graph reads %s, want 100/s throughout", rates)
	}
	page.inspect("no-address")

	// A graph with edges that skip ranks, nodes without any, and a long name.
	s.play(func(second int64) []member {
		members := s.fleet(second, 1, 200)
		node := func(kind processor.NodeKind, name string, from ...int) processor.Node {
			return processor.Node{Kind: kind, Name: name, From: append([]int{}, from...), Records: 100 * second}
		}
		members[0].Status.Nodes = []processor.Node{
			node(processor.BroadcastNode, "rules"), node(processor.InputNode, "orders"), node(processor.InputNode, "payments"),
			node(processor.InputNode, "prices"), node(processor.ShuffleNode, "by-order", 2), node(processor.OperatorNode, "paid", 1, 4),
			node(processor.OperatorNode, "priced", 3, 5), node(processor.OperatorNode, strings.Repeat("long-", 40), 1, 6),
			node(processor.OutputNode, "alerts", 7), node(processor.OutputNode, "late", 5, 7), node(processor.OutputNode, "dead-letters"),
		}
		return members
	})
	page.await(".node b", "^rules.*dead-letters$")
	page.inspect("tangle")
}

func TestAHiddenTabRestsAndALostServerIsFoundAgain(t *testing.T) {
	t.Parallel()
	s, page := newStage(t)
	healthy := func(second int64) []member { return s.fleet(second, 1, 4) }
	s.play(healthy)
	page.await("#health", "^Running$")

	// A headless tab is never hidden, so the page is told that it is. Its own clock then runs for two polls.
	polls := evaluate[int](page, `(async () => {
		let polls = 0;
		const real = fetch;
		window.fetch = (...args) => (polls++, real(...args));
		Object.defineProperty(document, "hidden", { value: true, configurable: true });
		await new Promise((resolve) => setTimeout(resolve, 2500));
		return polls;
	})()`)
	if polls > 0 {
		t.Errorf("the hidden tab asked %d times", polls)
	}

	page.allowFailedRequests()
	s.play(nil)
	evaluate[chromedp.Void](page, `delete document.hidden; document.dispatchEvent(new Event("visibilitychange"))`)
	page.await("#health", "^Unreachable$")
	page.await("main.stale .cell b", `^0\|1\|2\|3$`)
	page.inspect("unreachable")
	s.play(healthy)
	page.await("#health", "^Running$")
	page.await("#notices", "^$")
}
