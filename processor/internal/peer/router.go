package peer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/partitions"
)

// Config is what a router needs of its instance.
type Config struct {
	Instance  string
	Changelog kafka.Topic
	States    *keyed.Registry
	Client    *http.Client // may be nil
	Describe  func(context.Context) (partitions.Group, error)
	// Read answers for those of the key groups that the instance can answer for. An error is for good.
	Read func(ctx context.Context, slot *keyed.Slot, q keyed.Query, keyGroups []int32) (Response, error)
}

// A Router answers one instance's queries, from wherever their key groups are. It is safe for concurrent use.
type Router struct {
	config Config
	client *client
	all    []int32

	routes   atomic.Pointer[routes]
	outdated chan struct{}
	stopped  chan struct{}
	failures sync.Map // when an instance last did not answer, by its id
}

// NewRouter returns a router, which learns of other instances only while Run is under way.
func NewRouter(config Config) *Router {
	r := &Router{config: config, client: newClient(config.Client), outdated: make(chan struct{}, 1), stopped: make(chan struct{})}
	r.routes.Store(&routes{replaced: make(chan struct{})})
	for number := range config.Changelog.Partitions {
		r.all = append(r.all, number)
	}
	return r
}

// keyGroups returns those that a query is about.
func (r *Router) keyGroups(q keyed.Query) []int32 {
	if q.Key == nil {
		return r.all
	}
	number := kafka.PartitionOf(q.Key, len(r.all))
	return r.all[number : number+1]
}

var errOtherApp = errors.New("this is an instance of another app")

// serve answers a peer from what is here. It never passes a request on.
func (r *Router) serve(ctx context.Context, request Request) (Response, error) {
	if !bytes.Equal(request.Changelog, r.config.Changelog.ID[:]) {
		return Response{}, errOtherApp
	}
	if len(request.Names) == 0 {
		return Response{}, fmt.Errorf("%w: it names no state", keyed.ErrBadQuery)
	}
	slot := r.config.States.Queryable(request.Names...)
	if slot == nil {
		return Response{}, fmt.Errorf("this instance's graph has no queryable %v; if a deploy is under way, wait for its end", request.Names[0])
	}
	if err := request.Check(slot); err != nil {
		return Response{}, err
	}
	if !slices.IsSorted(request.KeyGroups) {
		return Response{}, fmt.Errorf("%w: the key groups are out of order", keyed.ErrBadQuery)
	}
	response, err := r.config.Read(ctx, slot, request.Query, slices.Compact(request.KeyGroups))
	response.State = slot.Declaration()
	return response, err
}
