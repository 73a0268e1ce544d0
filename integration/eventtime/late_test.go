package eventtime_test

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/integration/internal/proxy"
	"github.com/caddis-go/caddis/processor"
)

// backlog returns a record of a key for each of the seconds from 20 to 119.
func backlog(key string) (records []*kgo.Record) {
	for n := 20; n < 120; n++ {
		records = append(records, at(key, n))
	}
	return records
}

func TestABacklogIsReplayedAndOneUpstreamInstanceIsFarBehind(t *testing.T) {
	t.Parallel()
	for name, hinder := range map[string]func(*testing.T, *proxy.Proxy) (mend func()){
		"it cannot fetch": func(t *testing.T, p *proxy.Proxy) func() {
			held := p.On(kmsg.Fetch, proxy.Rule{Do: proxy.HoldRequest})
			held.Await(t)
			return held.Release
		},
		"it is down": func(_ *testing.T, p *proxy.Proxy) func() {
			p.Refuse()
			return p.Heal
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 2)
			j.config.Standbys, j.config.DrainTimeout = processor.NoStandbys, time.Second
			j.countWindows(shuffled(j.timed(j.in)))
			ahead, network := j.start(), proxy.New(t, j.kafka.Brokers)
			ahead.AwaitRole(processor.Active, 2)
			j.config.Kafka, j.config.StateDir = []kgo.Opt{proxy.Via(network.Addr())}, t.TempDir()
			behind := j.start()
			slow := behind.AwaitRole(processor.Active, 1)[0]
			fast := 1 - slow
			key := keyOf(int(fast), 2)

			// This window closes only because the slow partition counts as idle.
			j.send(fast, at(key, 1), at(key, 2), at("other", 11))
			j.expectWindow(key, 0, 2)
			ahead.awaitOutput()

			mend := hinder(t, network)
			j.send(slow, backlog(key)...)
			j.send(fast, append(backlog(key), at("other", 121))...)
			ahead.awaitCommitted(j.in, fast)
			time.Sleep(10 * idleAfter)
			mend()

			j.expectWindow("other", 10, 1)
			for start := 20; start < 120; start += 10 {
				j.expectWindow(key, start, 20)
			}
			behind.finish()
			ahead.finish()
		})
	}
}

func TestABacklogIsReplayedAndOnePartitionIsFarBehind(t *testing.T) {
	j := newJob(t, 3)
	j.config.KeyGroups = 2
	j.countWindows(shuffled(j.timed(j.in)))
	j.send(0, at("a", 1), at("a", 2), at("other", 11))
	j.expectWindow("a", 0, 2)
	j.start().finish()

	// The partition that was idle takes many fetches for a stretch of time that the others cover in one.
	const crowd = 20_000
	var heavy []*kgo.Record
	for range crowd {
		r := at("heavy", 19)
		r.Value = make([]byte, 500)
		heavy = append(heavy, r)
	}
	j.send(2, append(heavy, backlog("a")...)...)
	j.send(1, backlog("a")...)
	j.send(0, append(backlog("a"), at("other", 121))...)
	j.expectWindow("other", 10, 1)
	j.expectWindow("heavy", 10, crowd)
	for start := 20; start < 120; start += 10 {
		j.expectWindow("a", start, 30)
	}
	j.start().finish()
}

func TestARestartAfterAWindowClosedThenARecordForThatWindow(t *testing.T) {
	t.Parallel()
	for name, route := range map[string]func(*stream) *stream{"directly": directly, "behind a shuffle": shuffled} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 1)
			j.countWindows(route(j.timed(j.in)))
			j.send(0, at("a", 1), at("a", 2), at("a", 11))
			j.expectWindow("a", 0, 2)
			j.start().finish()

			j.config.StateDir = t.TempDir()
			tardy := at("a", 3)
			j.send(0, tardy, at("a", 21))
			j.expectWindow("a", 10, 1)
			i := j.start()
			i.awaitOutput()
			i.Await(func() error {
				if n := i.App.Status().LateRecords; n != 1 || !strings.Contains(i.Output.String(), "kept_in="+j.name+"-late") {
					return fmt.Errorf("the status counts %d late records, or the log does not say where they are", n)
				}
				return nil
			})
			i.Stop()
			j.checkExact()

			late := j.kafka.Read(t, j.name+"-late")
			if len(late) != 1 || string(late[0].Key) != "a" || string(late[0].Value) != "3" {
				t.Fatalf("the late topic has %v", late)
			}
			headers := map[string]string{}
			for _, h := range late[0].Headers {
				headers[h.Key] = string(h.Value)
			}
			want := map[string]string{
				"caddis.operator": "count", "caddis.time": strconv.FormatInt(second(3).UnixMilli(), 10),
				"caddis.topic": j.in, "caddis.partition": "0", "caddis.offset": strconv.FormatInt(tardy.Offset, 10),
			}
			if name != "directly" {
				want["caddis.topic"], want["caddis.offset"] = j.shuffleTopic(), headers["caddis.offset"]
			}
			if !maps.Equal(headers, want) {
				t.Errorf("the late record has the headers %v, want %v", headers, want)
			}
		})
	}
}

func TestOneRecordHasATimestampYearsAhead(t *testing.T) {
	j := newJob(t, 2)
	j.countWindows(shuffled(j.timed(j.in)))
	future, leap := at("future", 0), at("leap", 0)
	future.Timestamp, leap.Timestamp = time.Now().Add(30*time.Minute), second(0).AddDate(2, 0, 0)
	j.send(0, at("a", 1), at("a", 2), future, leap)
	i := j.start()
	i.awaitCommitted(j.in, 0)
	time.Sleep(5 * idleAfter) // for the empty partition to follow whatever it would
	j.send(0, at("a", 3), at("a", 11))
	j.expectWindow("a", 0, 3)
	i.finish()
}
