// Package peer takes queries to the instances that can answer them: it knows who holds which key group, asks them over
// HTTP, tries again as key groups move, and serves the same requests. docs/queries.md describes the protocol.
package peer

import (
	"github.com/caddis-go/caddis/internal/keyed"
)

// The paths of the protocol, below an instance's address.
const (
	queryPath  = "/peer/v1/query"
	statusPath = "/peer/v1/status"
)

const (
	// maxServed is how many requests of peers an instance works on at once. It refuses more, and their senders try again.
	maxServed = 256
	// maxAsked is how many peers one call asks at once.
	maxAsked = 8

	maxRequestSize = 1 << 20
	// maxResponseSize has room for the largest entry that a changelog can take, in base64.
	maxResponseSize = 96 << 20
)

// A Request is a query for some key groups.
type Request struct {
	// Changelog is the id of the app's changelog. It tells apart apps, and apps of one name on different clusters.
	Changelog []byte `json:"changelog"`
	// Names are the state's name, and those that it had before.
	Names     []keyed.Identity `json:"names"`
	KeyGroups []int32          `json:"keyGroups"`
	keyed.Query
}

// A Response is what one instance can say to a request.
type Response struct {
	keyed.Answer
	// State is the instance's own declaration, which says how to read the answer.
	State keyed.Declaration `json:"state"`
	// Answered are the key groups that the answer covers, in the order of the request. Why is about the others.
	Answered []int32 `json:"answered"`
	Why      string  `json:"why,omitempty"`
}

// A refusal is a failure that asking the same instance again will not mend.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }
