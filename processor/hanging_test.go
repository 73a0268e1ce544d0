package processor

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A broker keeps hanging offsets pending until their producer aborts another transaction that has the group in it.
func TestATakeoverClearsHangingOffsets(t *testing.T) {
	const former = "app-caddis-former"
	s := newStage(t, kfake.GroupMinSessionTimeout(time.Millisecond))
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.cluster.ListenAddrs()...), kgo.TransactionalID(former))
	if err == nil {
		defer producer.Close()
		_, _, err = producer.ProducerID(s.ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
	var begun, aborted bool
	s.cluster.Control(func(r kmsg.Request) (kmsg.Response, error, bool) {
		s.cluster.KeepControl()
		switch r := r.(type) {
		case *kmsg.AddOffsetsToTxnRequest:
			begun = begun || r.TransactionalID == former && r.Group == "app"
		case *kmsg.InitProducerIDRequest:
			aborted = aborted || begun && *r.TransactionalID == former
		case *kmsg.OffsetFetchRequest:
			if r.RequireStable && !aborted {
				groups := []kmsg.OffsetFetchResponseGroup{{Group: "app", ErrorCode: kerr.UnstableOffsetCommit.Code}}
				return &kmsg.OffsetFetchResponse{Version: r.Version, Groups: groups}, nil, true
			}
		}
		return nil, nil, false
	})
	s.produce("21=a")
	app := s.app(joining(failOnBang))
	app.config.SessionTimeout = 600 * time.Millisecond
	s.start(app)
	s.expect("0:21=a")
}
