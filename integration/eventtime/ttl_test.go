package eventtime_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestExpiredStateIsNeverReadAgain(t *testing.T) {
	t.Parallel()
	for name, ttl := range map[string]state.Option{
		"by the wall clock": state.TTL(2 * time.Second), "by event time": state.TTL(time.Minute, state.ByEventTime),
	} {
		for when, restart := range map[string]bool{"": false, ", restored": true} {
			t.Run(name+when, func(t *testing.T) {
				j := newJob(t, 1)
				op := processor.NewOperator(j.graph, "keep", codec.String)
				value, list := state.NewValue(op, "value", codec.String, ttl), state.NewList(op, "list", codec.String, ttl)
				entries := state.NewMap(op, "map", codec.String, codec.String, ttl)
				j.timed(j.in).Process(op, func(c *record, v string) error {
					value.Put(c, v)
					list.Append(c, v)
					entries.Put(c, v, v)
					return nil
				})
				const keys = 50
				var records []*kgo.Record
				for n := range keys {
					records = append(records, at(fmt.Sprint("perishable", n), 1))
				}
				j.send(0, records...)
				i := j.start()
				i.awaitCommitted(j.in, 0)
				if restart {
					i.Stop()
					j.config.StateDir = t.TempDir()
					i = j.start()
				}
				j.send(0, at("other", 100))
				i.Await(func() error {
					if written, live := j.stored("perishable"); written < 3*keys || live > 0 {
						return fmt.Errorf("of %d entries in the changelog, %d have no tombstone", written, live)
					}
					return nil
				})
			})
		}
	}
}

// stored counts the changelog's entries whose keys contain a text, and those among them that have not been deleted.
func (j *job) stored(text string) (written, live int) {
	exists := map[string]bool{}
	for _, r := range j.kafka.ReadStable(j.T, j.changelog) {
		if bytes.Contains(r.Key, []byte(text)) {
			exists[string(r.Key)] = r.Value != nil
		}
	}
	for _, alive := range exists {
		if alive {
			live++
		}
	}
	return len(exists), live
}
