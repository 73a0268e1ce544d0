package scenarios

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/proxy"
)

var commitRequests = []kmsg.Key{kmsg.AddOffsetsToTxn, kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn}

func TestKillAtAnyStepOfACommit(t *testing.T) {
	t.Parallel()
	for _, request := range commitRequests {
		for when, action := range map[string]proxy.Action{"before": proxy.HoldRequest, "after": proxy.HoldReply} {
			t.Run(when+" "+request.Name(), func(t *testing.T) {
				j := newJob(t)
				j.warmUp()
				rebuilds := j.watchRebuilds()
				j.feed()
				step := j.proxy.On(request, proxy.Rule{Do: action, Times: 1})
				process := j.spawn()
				step.Await(t)
				process.Kill()

				i := j.start()
				i.awaitOutput()
				// What the dead process had sent may still arrive.
				step.Release()
				step.AwaitReply(t)
				i.finish()
				j.checkReused(rebuilds)
			})
		}
	}
}

func TestReplyToACommitIsLost(t *testing.T) {
	t.Parallel()
	for _, request := range commitRequests {
		t.Run("once to "+request.Name(), func(t *testing.T) {
			j := newJob(t)
			lost := j.intercept().On(request, proxy.Rule{Do: proxy.LoseReply, Times: 1})
			j.feed()
			i := j.start()
			lost.Await(t)
			i.finish()
		})
	}
	for outcome, action := range map[string]proxy.Action{"committed": proxy.LoseReply, "not committed": proxy.DropRequest} {
		t.Run("for good, "+outcome, func(t *testing.T) {
			j := newJob(t)
			j.config.Kafka = append(j.config.Kafka, kgo.TransactionTimeout(4*time.Second)) // how long the client resends
			j.intercept()
			j.feed()
			i := j.start()
			i.awaitOutput()

			lost := j.proxy.On(kmsg.EndTxn, proxy.Rule{Do: action})
			gaveUp := j.proxy.On(kmsg.InitProducerID, proxy.Rule{Before: func(kmsg.Request) { lost.Release() }})
			j.feed()
			lost.Await(t)
			gaveUp.Await(t)
			i.finish()
			i.logged("roll back")
		})
	}
}

// Before Kafka 4.0 nothing ties an EndTxn to its own transaction, so a late one
// can commit the next, which here has its records but not yet its offsets.
func TestDelayedEndTxnArrivesInALaterTransaction(t *testing.T) {
	j := newJob(t)
	j.config.Kafka = append(j.config.Kafka, kgo.RequestTimeoutOverhead(2*time.Second))
	j.warmUp()
	late := j.intercept().On(kmsg.EndTxn, proxy.Rule{Do: proxy.HoldRequest, Times: 1})
	j.feed()
	i := j.start()
	late.Await(t)
	i.awaitOutput() // by the client's retry
	before := len(j.kafka.Read(t, j.out))

	fence := j.proxy.On(kmsg.TxnOffsetCommit, proxy.Rule{Do: proxy.HoldRequest})
	j.feed()
	fence.Await(t)
	late.Release()
	if late.AwaitReply(t).(*kmsg.EndTxnResponse).ErrorCode == 0 {
		time.Sleep(time.Second) // for the markers, if it did end something
	}
	if n := len(j.kafka.ReadStable(t, j.out)) - before; n > 0 {
		t.Fatalf("%d records were committed without passing the fence", n)
	}
	fence.Release()
	i.finish()
}

func TestOneProduceOfATransactionFails(t *testing.T) {
	t.Parallel()
	t.Run("once", func(t *testing.T) {
		j := newJob(t)
		failure := j.intercept().On(kmsg.Produce, proxy.Rule{
			Match: proxy.Writes(j.out, j.kafka.TopicID(t, j.out)), Do: proxy.FailProduce, Err: kerr.UnknownServerError, Times: 1,
		})
		j.feed()
		i := j.start()
		failure.Await(t)
		i.finish()
	})
	t.Run("for good", func(t *testing.T) {
		j := newJob(t)
		j.warmUp()
		outputs, changes := len(j.kafka.Read(t, j.out)), len(j.kafka.Read(t, j.changelog))
		// The output refuses the record's timestamp, while the changelog takes its part.
		j.kafka.Configure(t, j.out, "message.timestamp.after.max.ms=1000")
		ahead := j.booked(key(0), 7)
		ahead.Timestamp = time.Now().Add(55 * time.Second)
		j.produce(ahead)

		err := j.start().stops(j.out, "after.max.ms").Wait()
		if !errors.Is(err, kerr.InvalidTimestamp) {
			t.Error("the error does not wrap the broker's")
		}
		if len(j.kafka.Read(t, j.out)) != outputs || len(j.kafka.Read(t, j.changelog)) != changes {
			t.Fatal("a part of the transaction is visible")
		}
		j.kafka.Configure(t, j.out, "message.timestamp.after.max.ms")
		j.start().finish()
	})
}

func TestBrokerRestartsOrIsAway(t *testing.T) {
	t.Parallel()
	c := cluster.Private(t, cluster.Options{})
	j := newJobOn(t, c, "app")
	j.intercept()
	j.feed()
	i := j.start()
	i.awaitOutput()
	outage := func(during kmsg.Key, happen func()) {
		step := j.proxy.On(during, proxy.Rule{Do: proxy.HoldRequest, Times: 1})
		j.feed()
		step.Await(t)
		happen()
		step.Release()
		i.awaitOutput()
	}
	outage(kmsg.Produce, func() { c.Stop(t); c.Start(t) })
	outage(kmsg.EndTxn, func() { c.Kill(t); c.Start(t) })
	i.finish()

	// The short timeout is kept from the restarts: a lone broker that times a transaction out while it is still starting has
	// been seen to leave its offsets pending for good.
	const transactionTimeout = 4 * time.Second
	j.config.Kafka = append(j.config.Kafka, kgo.TransactionTimeout(transactionTimeout))
	j.feed()
	i = j.start()
	i.awaitOutput()
	outage(kmsg.TxnOffsetCommit, func() { c.Pause(t); time.Sleep(2 * transactionTimeout); c.Resume(t) })
	i.finish()
}
