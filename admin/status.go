package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/peek"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
)

// Status is an app as Kafka knows it.
type Status struct {
	App   string `json:"app"`
	Phase Phase  `json:"phase"`
	// Problem says why the app cannot start, if that is not the fault of one input.
	Problem   string     `json:"problem,omitempty"`
	Instances []Instance `json:"instances"`
	KeyGroups []KeyGroup `json:"key_groups"`
	Inputs    []Input    `json:"inputs"`
	Topics    []Topic    `json:"topics"`
}

// A Phase says whether an app has instances, and whether they have settled who owns what.
type Phase string

// The phases of an app.
const (
	Stopped     Phase = "stopped"
	Rebalancing Phase = "rebalancing"
	Running     Phase = "running"
)

// An Instance is a member of the app's group. During a rebalance only its ID and Host are known.
type Instance struct {
	ID      string  `json:"id"`
	Host    string  `json:"host"`
	Rack    string  `json:"rack,omitempty"`
	Address string  `json:"address,omitempty"` // at which it answers queries
	Leaving bool    `json:"leaving,omitempty"`
	Active  []int32 `json:"active"`
	Standby []int32 `json:"standby"`
}

// A KeyGroup is as of its last commit.
type KeyGroup struct {
	Number    int32     `json:"number"`
	Owner     string    `json:"owner,omitempty"`
	Epoch     int64     `json:"epoch"`
	Committed time.Time `json:"committed,omitzero"`
	// Lag is that of its inputs together.
	Lag int64 `json:"lag"`
	// Watermark is the earliest of its operators'. It is zero without event time, and until each has one.
	Watermark time.Time `json:"watermark,omitzero"`
}

// A Topic is one that the app reads or has made. Kafka does not know which are its outputs.
type Topic struct {
	Name       string `json:"name"`
	Role       string `json:"role"` // changelog, shuffle, late, carried, input or broadcast
	Partitions int32  `json:"partitions"`
	Replicas   int    `json:"replicas"`
}

// Status describes an app, running or not. Of the changelog it reads only the last records.
func (c *Client) Status(ctx context.Context, app string) (Status, error) {
	a, err := c.open(ctx, app)
	if err != nil {
		return Status{}, err
	}
	defer a.close()
	group, err := partitions.Describe(ctx, c.kafka, app)
	if err != nil {
		return Status{}, err
	}
	var positions []peek.Commit
	if a.problem() == "" {
		if positions, err = a.positions(ctx); err != nil {
			return Status{}, err
		}
	}
	s := Status{App: app, Phase: Stopped, Problem: a.problem(), Instances: []Instance{}, KeyGroups: []KeyGroup{}}
	if s.Inputs, err = a.inputs(ctx, positions); err != nil {
		return Status{}, err
	}
	for number, p := range positions {
		s.KeyGroups = append(s.KeyGroups, KeyGroup{Number: int32(number), Epoch: p.Epoch, Committed: p.Time.UTC(), Watermark: earliest(p.Operators)})
	}
	for _, in := range s.Inputs {
		s.KeyGroups[in.KeyGroup].Lag += in.Lag
	}
	s.addMembers(group)
	s.Topics, err = a.topics(ctx, positions)
	return s, err
}

func (s *Status) addMembers(group partitions.Group) {
	for _, m := range group.Members {
		if s.Phase = Rebalancing; group.State == "Stable" {
			s.Phase = Running
		}
		s.Instances = append(s.Instances, Instance{
			ID: m.Instance, Host: strings.TrimPrefix(m.Host, "/"), Rack: m.Rack, Address: m.Address, Leaving: m.Leaving,
			Active: append([]int32{}, m.Active...), Standby: append([]int32{}, m.Standby...),
		})
		for _, number := range m.Active {
			if number >= 0 && int(number) < len(s.KeyGroups) {
				s.KeyGroups[number].Owner = m.Instance
			}
		}
	}
}

func earliest(operators []offsets.Operator) time.Time {
	if len(operators) == 0 {
		return time.Time{}
	}
	return watermark(slices.MinFunc(operators, func(a, b offsets.Operator) int { return cmp.Compare(a.Watermark, b.Watermark) }).Watermark)
}

// watermark returns zero for none, and keeps to the years that JSON can hold.
func watermark(millis int64) time.Time {
	first, last := time.Time{}.UnixMilli(), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC).UnixMilli()
	return time.UnixMilli(min(max(millis, first), last)).UTC()
}

func (a *app) topics(ctx context.Context, positions []peek.Commit) ([]Topic, error) {
	roles := map[string]string{a.lateTopic(): "late", changelog.Name(a.name): "changelog"}
	names := []string{changelog.Name(a.name)}
	for _, name := range inputsOf(positions) {
		if names, roles[name] = append(names, name), "input"; strings.HasPrefix(name, a.shufflePrefix()) {
			roles[name] = "shuffle"
		} else if changelog.CarriedBy(name) != "" {
			roles[name] = "carried"
		}
	}
	for _, position := range positions {
		for _, in := range position.Broadcasts {
			if roles[in.Topic] == "" {
				names, roles[in.Topic] = append(names, in.Topic), "broadcast"
			}
		}
	}
	if roles[a.lateTopic()] == "late" {
		names = append(names, a.lateTopic())
	}
	existing, err := a.describe(ctx, names)
	topics := []Topic{}
	for _, name := range names {
		if t := existing[name]; t.Partitions > 0 {
			topics = append(topics, Topic{name, roles[name], t.Partitions, t.Replicas})
		}
	}
	return topics, err
}
