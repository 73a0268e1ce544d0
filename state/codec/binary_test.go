package codec_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
)

func ExampleBinary() {
	addresses := codec.Binary[netip.Addr]()
	data, _ := addresses.Append(nil, new(netip.MustParseAddr("10.0.0.7")))
	address, _ := addresses.Decode(data)
	fmt.Printf("%d %v\n", data, address)
	// Output: [10 0 0 7] 10.0.0.7
}

// A borrower keeps the bytes that it is given.
type borrower struct{ data []byte }

func (b *borrower) MarshalBinary() ([]byte, error)    { return b.data, nil }
func (b *borrower) UnmarshalBinary(data []byte) error { b.data = data; return nil }

func TestBinaryKeepsThePromisesOfACodec(t *testing.T) {
	c := codec.Binary[borrower]()
	if empty, err := c.Append(nil, new(borrower)); empty == nil || err != nil {
		t.Errorf("an empty value gives %#v, %v", empty, err)
	}
	if _, err := c.Append(nil, nil); err == nil {
		t.Error("a nil pointer is encoded")
	}
	if _, err := c.Decode(nil); err == nil {
		t.Error("null is decoded")
	}
	data := []byte("kept")
	v, err := c.Decode(data)
	if clear(data); err != nil || string(v.data) != "kept" {
		t.Errorf("got %q, %v", v.data, err)
	}
}

func TestBinaryStateRefusesAnEmbeddedMarshaler(t *testing.T) {
	type (
		wrapped struct{ time.Time }
		stamped struct {
			time.Time
			Cents int64
		}
	)
	if err := coding.Lossless[*wrapped](codec.Binary[wrapped]()); err != nil {
		t.Error(err)
	}
	if err := coding.Lossless[*stamped](codec.Binary[stamped]()); err == nil || !strings.Contains(err.Error(), "drops the others") {
		t.Errorf("got %v", err)
	}
}
