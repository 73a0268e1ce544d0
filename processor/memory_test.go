package processor

import (
	"runtime"
	"testing"
	"weak"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/state/codec"
)

func TestAQuietKeyGroupLetsGoOfItsLastFetch(t *testing.T) {
	g := NewGraph("app")
	From(g, textTopic("in")).Reduce("last", codec.String, func(_, b string) string { return b }).To(textTopic("out"))
	r := newRig(t, g, rigConfig{})

	response := new([1 << 10]byte)
	fetched := weak.Make(response)
	r.must(r.feed("in", &kgo.Record{Key: response[:3], Value: response[3:9]}))
	runtime.GC()
	if fetched.Value() != nil {
		t.Error("the task still holds the memory that its last record came in")
	}
	runtime.KeepAlive(r)
}
