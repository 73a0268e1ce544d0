package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/partitions"
)

const (
	firstPause, longestPause = 2 * time.Millisecond, 100 * time.Millisecond
	// firstTimeout is how long a peer has to answer. It doubles each time that it runs out, for answers that need longer.
	firstTimeout = time.Second
)

// A search gathers the answer to one query, in rounds.
type search struct {
	*Router
	slot  *keyed.Slot
	query keyed.Query
	began time.Time

	mu      sync.Mutex
	answer  keyed.Answer
	missing []int32 // key groups that have not answered
	timeout time.Duration
	why     error           // the last failure of an owner
	refused map[int32]error // key groups whose owner refused in this round
}

// ErrStopped says that a router's run ended before it had an answer.
var ErrStopped = errors.New("stopped")

// Ask answers a query, trying until ctx ends.
func (r *Router) Ask(ctx context.Context, slot *keyed.Slot, q keyed.Query) (keyed.Answer, error) {
	s := &search{Router: r, slot: slot, query: q, missing: r.keyGroups(q)}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		here, err := r.config.Read(ctx, slot, s.answer.Narrow(q), s.missing)
		if err != nil {
			return keyed.Answer{}, err
		}
		if s.add(here); len(s.missing) == 0 {
			return s.answer, nil
		}
		if s.began.IsZero() {
			s.began, s.timeout = time.Now(), patienceFor(ctx, q)
		}
		plan := r.routes.Load()
		if s.askPeers(ctx, plan); len(s.missing) == 0 {
			return s.answer, nil
		}
		if err := s.hopeless(plan); err != nil {
			return keyed.Answer{}, err
		}
		r.Refresh()
		select {
		case <-plan.replaced:
		case <-time.After(pause):
		case <-r.stopped:
			return keyed.Answer{}, ErrStopped
		case <-ctx.Done():
			why := cmp.Or(s.why, errors.New(cmp.Or(here.Why, "it has no owner")))
			return keyed.Answer{}, s.unavailable(s.missing[0], fmt.Errorf("%w; the last attempt failed: %v", ctx.Err(), why)) //nolint:errorlint // only the end of ctx is the cause
		}
	}
}

// patienceFor returns how long the first peer has to answer. If a standby may answer instead, time is left to ask one.
func patienceFor(ctx context.Context, q keyed.Query) time.Duration {
	if deadline, bounded := ctx.Deadline(); bounded && q.MaxStaleness > 0 {
		return min(firstTimeout, time.Until(deadline)/3)
	}
	return firstTimeout
}

func (s *search) unavailable(keyGroup int32, cause error) error {
	return fmt.Errorf("%w for key group %d: %w", keyed.ErrUnavailable, keyGroup, cause)
}

// hopeless returns an error if an instance has refused that is known to be still the owner.
func (s *search) hopeless(plan *routes) error {
	for _, number := range s.missing {
		if refused := s.refused[number]; refused != nil && plan.confirmed.After(s.began) {
			return s.unavailable(number, refused)
		}
	}
	return nil
}

func (s *search) add(response Response) {
	if len(response.Answered) == 0 {
		return
	}
	s.answer.Merge(response.Answer, s.query.Limit)
	var missing []int32
	for _, number := range s.missing {
		if _, answered := slices.BinarySearch(response.Answered, number); !answered {
			missing = append(missing, number)
		}
	}
	s.missing = missing
}

// askPeers asks the first candidates of all missing key groups, then the second ones of those still missing, and so on.
func (s *search) askPeers(ctx context.Context, plan *routes) {
	s.refused = nil
	candidates := make(map[int32][]*partitions.Peer, len(s.missing))
	for _, number := range s.missing {
		candidates[number] = s.candidates(plan, number)
	}
	for choice := 0; ctx.Err() == nil; choice++ {
		shares := map[*partitions.Peer][]int32{}
		for _, number := range s.missing {
			if peers := candidates[number]; choice < len(peers) {
				shares[peers[choice]] = append(shares[peers[choice]], number)
			}
		}
		if len(shares) == 0 {
			return
		}
		var asking errgroup.Group
		asking.SetLimit(maxAsked)
		for peer, keyGroups := range shares {
			if len(shares) == 1 {
				s.askPeer(ctx, plan, peer, keyGroups)
			} else {
				asking.Go(func() error { s.askPeer(ctx, plan, peer, keyGroups); return nil })
			}
		}
		_ = asking.Wait() // failures are in the search
	}
}

func (s *search) askPeer(ctx context.Context, plan *routes, peer *partitions.Peer, keyGroups []int32) {
	s.mu.Lock()
	request, timeout := Request{s.config.Changelog.ID[:], s.slot.Names(), keyGroups, s.answer.Narrow(s.query)}, s.timeout
	s.mu.Unlock()
	attempt, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(plan.present[peer.Instance], cancel)()
	var response Response
	err := s.client.call(attempt, peer.Address, queryPath, request, &response)
	if err == nil {
		err = s.translate(&response)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		s.failures.Delete(peer.Instance)
		if s.add(response); len(response.Answered) == len(keyGroups) {
			return
		}
		err = errors.New(response.Why)
	case ctx.Err() != nil && s.why != nil: // which says more
		return
	case ctx.Err() == nil:
		s.failures.Store(peer.Instance, time.Now())
		if s.Refresh(); attempt.Err() != nil {
			s.timeout = 2 * timeout
		}
	}
	s.blame(peer, keyGroups, err)
}

// translate makes a peer's answer one by this instance's declaration, or refuses it.
func (s *search) translate(response *Response) error {
	if response.State.Kind == "" {
		return refusal{errors.New("what answered is not an instance; " + checkAddress)}
	}
	if err := response.Translate(response.State, s.slot, s.query); err != nil {
		return refusal{fmt.Errorf("this instance cannot read its answer; if a deploy is under way, wait for its end: %w", err)}
	}
	return nil
}

// blame notes a peer's failure for those of the key groups that it owns.
func (s *search) blame(peer *partitions.Peer, keyGroups []int32, cause error) {
	_, lasting := errors.AsType[refusal](cause)
	for _, number := range keyGroups {
		if _, owns := slices.BinarySearch(peer.Active, number); !owns {
			continue
		}
		if s.why = fmt.Errorf("its owner, instance %s: %w", peer.Instance, cause); lasting {
			if s.refused == nil {
				s.refused = map[int32]error{}
			}
			s.refused[number] = s.why
		}
	}
}
