package offsets

import (
	"math"
	"reflect"
	"strings"
	"testing"
)

func TestPositionRoundTrip(t *testing.T) {
	for _, want := range []Position{
		{},
		{Epoch: math.MaxInt64, KeyGroups: 1 << 15, Inputs: []Input{
			{Topic: strings.Repeat("t", 249), TopicID: [16]byte{0xff, 15: 1}, Partition: math.MaxInt32, Offset: math.MaxInt64},
			{Topic: "u"},
		}},
		{
			Inputs: []Input{
				{Topic: "none yet", Timed: true, Times: Times{Watermark: -1 << 60, Leap: -1 << 60, Reached: -1 << 60}},
				{Topic: "untimed"},
				{Topic: "far apart", Timed: true, Times: Times{Watermark: math.MinInt64, Leap: 1, Reached: math.MaxInt64}},
			},
			Broadcasts: []Input{{Topic: "rules", TopicID: [16]byte{2}, Offset: 7}, {Topic: "rules", Partition: 1}},
		},
		{
			Inputs: []Input{{Topic: "new", Keyed: true, Looped: true}, {Topic: "old", Left: true}},
			Operators: []Operator{
				{"sum", OperatorTime{-1 << 60, -1 << 60, false}, []Inherited{{7, 8, OperatorTime{500, 400, true}}, {0, 12, OperatorTime{}}}},
				{"plain", OperatorTime{2, 1, true}, nil},
			},
			Carried: []Carry{{Input{Topic: "copy", TopicID: [16]byte{3}, Partition: 2, Offset: 5}, "new", 6}},
		},
	} {
		data := want.Append(nil)
		for n := range data {
			if _, err := ParsePosition(data[:n]); err == nil {
				t.Errorf("the first %d of %d bytes parse", n, len(data))
			}
		}
		if _, err := ParsePosition(append(want.Append(nil), 0)); err == nil {
			t.Error("a position with a byte too many parses")
		}
		got, err := ParsePosition(data)
		clear(data) // a position outlives its fetch
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestStampRoundTrip(t *testing.T) {
	for _, want := range []Stamp{{[16]byte{1}, 0}, {[16]byte{0xff, 0xfe, 0xfb, 15: 0xff}, math.MaxInt64}} {
		if got := parseStamp(new(want.String())); got != want {
			t.Errorf("%v comes back as %v", want, got)
		}
	}
	if got, want := (Stamp{[16]byte{0xff}, 7}).String(), "caddis/1 _wAAAAAAAAAAAAAAAAAAAA 7"; got != want {
		t.Errorf("the stored form is %q, want %q", got, want)
	}
}

func TestForeignMetadataIsNoStamp(t *testing.T) {
	for i, metadata := range []*string{
		nil, new(""), new("a tool's note"), new("caddis/1 _wAA 7"), new("caddis/1 !!!!!!!!!!!!!!!!!!!!!! 7"), new("caddis/1 _wAAAAAAAAAAAAAAAAAAAA"),
	} {
		if got := parseStamp(metadata); got != (Stamp{}) {
			t.Errorf("case %d gives the stamp %v", i, got)
		}
	}
}
