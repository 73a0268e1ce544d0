// Package partitions decides who owns which key group.
//
// The assignor is a pure function from the members' reports to a plan. A [Member] takes part in the classic group
// protocol, and turns each plan into leases. A key group has at most one lease under which a commit can succeed.
//
// The package serves the engine and tools. Apps need only packages processor, state and codec.
package partitions
