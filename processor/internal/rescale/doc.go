// Package rescale turns the state and positions of one number of key groups into those of another. It needs no graph, and its
// memory does not grow with the state or the backlog.
//
// It promises that each key finds its entries and its event time, and that each unread record is handled once, after the earlier
// ones of its key.
package rescale
