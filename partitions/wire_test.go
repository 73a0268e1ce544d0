package partitions

import (
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	wireReport = report{
		holdings: holdings{
			Owned:   []int32{7, 2, math.MaxInt32, math.MinInt32},
			Copies:  []Copy{{KeyGroup: 7, Offset: math.MaxInt64, CaughtUp: true}, {KeyGroup: 2, Offset: -1, WasActive: true}},
			Leaving: true,
		},
		instance: "a", rack: "east", generation: -1, joins: math.MaxUint64,
		standby: []int32{1, 3, 4}, warming: []int32{3, 4}, promised: []int32{4},
	}
	wireAssignment = Assignment{
		Active: []int32{0, 900}, Standby: []int32{1, 3, 4}, Warming: []int32{3, 4}, promised: []int32{4},
		Rejoin: true, Stayers: 200,
	}
)

// A rolling deploy depends on these bytes staying readable.
func TestWireReadsFormatOne(t *testing.T) {
	data, err := hex.DecodeString("000000000001000178000000464361645201010161020465617374030101040101050102060c0e09faffffff0ffdffffff1f070f0efeffffffffffffffff01020901040803020402090206020d0108b5cc9b8e")
	if err != nil {
		t.Fatal(err)
	}
	if got, _, err := decodeReport(data); err != nil || !reflect.DeepEqual(got, wireReport) {
		t.Errorf("got %+v, %v; want %+v", got, err, wireReport)
	}
	data, err = hex.DecodeString("0000000000000000002143616441010803020402090206020a0300880e0b01020c0290030d010806fd7f9c")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decodeAssignment(data); err != nil || !reflect.DeepEqual(got, wireAssignment) {
		t.Errorf("got %+v, %v; want %+v", got, err, wireAssignment)
	}
}

func TestWireRoundTrip(t *testing.T) {
	for _, want := range []report{{}, wireReport} {
		got, topics, err := decodeReport(encodeReport(want, []string{"x", "y"}))
		if err != nil || !reflect.DeepEqual(got, want) || !slices.Equal(topics, []string{"x", "y"}) {
			t.Errorf("got %+v, %v, %v; want %+v", got, topics, err, want)
		}
	}
	for _, want := range []Assignment{{}, wireAssignment} {
		if got, err := decodeAssignment(encodeAssignment(want, nil)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestWireShowsPartitionsToKafkaTools(t *testing.T) {
	var got kmsg.ConsumerMemberAssignment
	err := got.ReadFrom(encodeAssignment(wireAssignment, map[string][]int32{"y": {1}, "x": {0, 2}}))
	want := []kmsg.ConsumerMemberAssignmentTopic{{Topic: "x", Partitions: []int32{0, 2}}, {Topic: "y", Partitions: []int32{1}}}
	if err != nil || !reflect.DeepEqual(got.Topics, want) {
		t.Errorf("got %+v, %v; want %+v", got.Topics, err, want)
	}
}

func TestWireLeftOutMemberRejoins(t *testing.T) {
	if got, err := decodeAssignment(nil); err != nil || !reflect.DeepEqual(got, Assignment{Rejoin: true}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func inReportEnvelope(userData []byte) []byte {
	return (&kmsg.ConsumerMemberMetadata{UserData: userData}).AppendTo(nil)
}

func TestWireIgnoresWhatLaterReleasesAdd(t *testing.T) {
	later := fields{tagInstance: []byte("a"), tagCopies: packNumbers(3, 9, flagCaughtUp|64), 999: {0xff, 0xff}}
	want := report{instance: "a", holdings: holdings{Copies: []Copy{{KeyGroup: 3, Offset: 9, CaughtUp: true}}}}
	if got, _, err := decodeReport(inReportEnvelope(later.seal(reportMagic))); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestWireExplainsWhatItRefuses(t *testing.T) {
	sealed := func(f fields) []byte { return inReportEnvelope(f.seal(reportMagic)) }
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"no envelope":       {[]byte("?"), errForeign},
		"plain consumer":    {inReportEnvelope(nil), errForeign},
		"an assignment":     {encodeAssignment(wireAssignment, nil), errForeign},
		"another format":    {inReportEnvelope([]byte(reportMagic + "\x02....")), errWireVersion},
		"only a header":     {inReportEnvelope([]byte(reportMagic + "\x01")), errDamaged},
		"unfinished number": {sealed(fields{tagOwned: {0x80}}), errDamaged},
		"unfinished copy":   {sealed(fields{tagCopies: packNumbers(1, 2)}), errDamaged},
		"huge key group":    {sealed(fields{tagOwned: packNumbers(1 << 32)}), errDamaged},
	} {
		if _, _, err := decodeReport(c.data); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestWireNoticesDamage(t *testing.T) {
	data := encodeAssignment(wireAssignment, nil)
	for i := 2; i < len(data); i++ { // any envelope version is acceptable
		if got, err := decodeAssignment(data[:i]); err == nil {
			t.Errorf("the first %d bytes read as %+v", i, got)
		}
		damaged := slices.Clone(data)
		damaged[i] ^= 4
		if got, err := decodeAssignment(damaged); err == nil {
			t.Errorf("with byte %d changed, it reads as %+v", i, got)
		}
	}
}

// FuzzWire checks that whatever is accepted survives a round trip.
func FuzzWire(f *testing.F) {
	f.Add(encodeReport(wireReport, []string{"x"}))
	f.Add(encodeAssignment(wireAssignment, map[string][]int32{"x": {0}}))
	f.Add([]byte{tagCopies, 3, 2, 4, 6, tagActive, 2, 2, 2})
	f.Fuzz(func(t *testing.T, data []byte) {
		// A fuzzer cannot guess a checksum, so also seal the fields it makes up.
		made := &fieldReader{fields: fields{}}
		made.split(data)
		for _, data := range [][]byte{
			data,
			inReportEnvelope(made.fields.seal(reportMagic)),
			(&kmsg.ConsumerMemberAssignment{UserData: made.fields.seal(assignmentMagic)}).AppendTo(nil),
		} {
			if want, topics, err := decodeReport(data); err == nil {
				if got, _, err := decodeReport(encodeReport(want, topics)); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v, %v; want %+v", got, err, want)
				}
			}
			if want, err := decodeAssignment(data); err == nil {
				if got, err := decodeAssignment(encodeAssignment(want, nil)); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v, %v; want %+v", got, err, want)
				}
			}
		}
	})
}
