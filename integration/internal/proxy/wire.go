package proxy

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sizeLen  = 4         // a frame begins with the size of the rest
	maxFrame = 256 << 20 // beyond this, the peer does not speak plain Kafka
)

const (
	replyHeadLen   = sizeLen + 4         // the correlation id
	requestHeadLen = sizeLen + 2 + 2 + 4 // the key, the version and the correlation id
)

// readFrame returns a whole frame, size included.
func readFrame(r io.Reader) ([]byte, error) {
	var head [sizeLen]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size > maxFrame {
		return nil, fmt.Errorf("a frame of %d bytes", size)
	}
	frame := make([]byte, sizeLen+size)
	copy(frame, head[:])
	_, err := io.ReadFull(r, frame[sizeLen:])
	return frame, err
}

func framed(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func parseRequest(frame []byte) (kmsg.Request, error) {
	r := kbin.Reader{Src: frame[sizeLen:]}
	key, version := r.Int16(), r.Int16()
	r.Int32()          // correlation id
	r.NullableString() // client id
	req := kmsg.RequestForKey(key)
	if req == nil {
		return nil, fmt.Errorf("unknown API key %d", key)
	}
	req.SetVersion(version)
	if req.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if err := req.ReadFrom(r.Src); err != nil {
		return nil, fmt.Errorf("%s v%d: %w", kmsg.NameForKey(key), version, err)
	}
	return req, nil
}

func parseReply(frame []byte, req kmsg.Request) (kmsg.Response, error) {
	r := kbin.Reader{Src: frame[sizeLen:]}
	r.Int32() // correlation id
	resp := req.ResponseKind()
	if versions, ok := resp.(*kmsg.ApiVersionsResponse); ok {
		// Its header never has tags, and a refusal of the version comes as version 0.
		if peek := r; peek.Int16() == kerr.UnsupportedVersion.Code {
			versions.Version = 0
		}
	} else if resp.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	return resp, resp.ReadFrom(r.Src)
}

func expectsReply(req kmsg.Request) bool {
	produce, ok := req.(*kmsg.ProduceRequest)
	return !ok || produce.Acks != 0
}

// refusal returns the frame that fails every partition of a produce request.
func refusal(frame []byte, req *kmsg.ProduceRequest, cause *kerr.Error) []byte {
	resp := kmsg.NewPtrProduceResponse()
	resp.Version = req.Version
	for _, topic := range req.Topics {
		failed := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, partition := range topic.Partitions {
			answer := kmsg.NewProduceResponseTopicPartition()
			answer.Partition, answer.ErrorCode, answer.BaseOffset = partition.Partition, cause.Code, -1
			failed.Partitions = append(failed.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, failed)
	}
	return replyFrame(frame[sizeLen+4:requestHeadLen], resp)
}

func replyFrame(correlationID []byte, resp kmsg.Response) []byte {
	header := append([]byte(nil), correlationID...)
	if resp.IsFlexible() {
		header = append(header, 0) // no tags
	}
	return framed(resp.AppendTo(header))
}
