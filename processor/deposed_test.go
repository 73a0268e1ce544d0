package processor

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An instance that is deposed during a takeover can see a successor's epoch in the group's offsets, and miss it in the
// changelog, where compaction has moved it past the end that the instance restores to.
func TestADeposedInstanceDoesNotTakeTheChangelogForCut(t *testing.T) {
	s := newStage(t)
	app := s.app(joining(failOnBang))
	s.produce("21=a")
	stop := s.start(app)
	s.expect("0:21=a")
	stop()
	committed, err := kadm.NewClient(s.client).FetchOffsets(s.ctx, "app")
	if err != nil {
		t.Fatal(err)
	}
	laterStamp := committed["in"][0].Metadata + "000"

	var deposed, rejoined bool
	s.cluster.Control(func(r kmsg.Request) (kmsg.Response, error, bool) {
		s.cluster.KeepControl()
		switch r := r.(type) {
		case *kmsg.OffsetFetchRequest:
			if r.RequireStable && !rejoined {
				deposed = true
				return stampedWith(laterStamp, r), nil, true
			}
		case *kmsg.HeartbeatRequest:
			if deposed && !rejoined {
				return &kmsg.HeartbeatResponse{Version: r.Version, ErrorCode: kerr.UnknownMemberID.Code}, nil, true
			}
		case *kmsg.JoinGroupRequest:
			rejoined = deposed
		}
		return nil, nil, false
	})
	s.produce("21=b")
	s.start(app)
	s.expect("0:21=ab")
}

func stampedWith(stamp string, r *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	group := kmsg.OffsetFetchResponseGroup{Group: r.Groups[0].Group}
	for _, asked := range r.Groups[0].Topics {
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		for _, number := range asked.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{Partition: number, Metadata: &stamp})
		}
		group.Topics = append(group.Topics, topic)
	}
	return &kmsg.OffsetFetchResponse{Version: r.Version, Groups: []kmsg.OffsetFetchResponseGroup{group}}
}
