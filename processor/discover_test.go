package processor

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Brokers take seconds to learn of a wide topic, which is longer than any other topic may seem missing.
func TestANewChangelogThatIsSlowToAppearIsNotTakenForDeleted(t *testing.T) {
	const changelog, delay = "app-changelog", 2500 * time.Millisecond
	s := newStage(t)
	var appears time.Time
	s.cluster.ControlKey(kmsg.CreateTopics.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		s.cluster.DropControl()
		appears = time.Now().Add(delay)
		return nil, nil, false
	})
	s.cluster.ControlKey(kmsg.Metadata.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		s.cluster.KeepControl()
		request := r.(*kmsg.MetadataRequest)
		asked := slices.ContainsFunc(request.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.Topic != nil && *t.Topic == changelog })
		if !asked || time.Now().After(appears) {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		for _, topic := range request.Topics {
			response.Topics = append(response.Topics, kmsg.MetadataResponseTopic{Topic: topic.Topic, ErrorCode: kerr.UnknownTopicOrPartition.Code})
		}
		return response, nil, true
	})
	s.produce("21=a")
	s.start(s.app(joining(failOnBang)))
	s.expect("0:21=a")
}
