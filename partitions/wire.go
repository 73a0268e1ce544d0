package partitions

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Reports and assignments travel in the user data of the consumer protocol's
// envelopes, so that brokers and Kafka's tools see an ordinary consumer group.
const (
	reportMagic     = "CadR"
	assignmentMagic = "CadA"
)

// A tag keeps its number and meaning for ever. To say more, also about each
// copy, add a tag: older readers skip it.
const (
	tagInstance   = 1
	tagRack       = 2
	tagGeneration = 3
	tagJoins      = 4
	tagLeaving    = 5
	tagOwned      = 6
	tagCopies     = 7
	tagStandby    = 8
	tagWarming    = 9
	tagActive     = 10
	tagRejoin     = 11
	tagStayers    = 12
	tagPromised   = 13
	tagAddress    = 14
)

// The flags of a copy.
const (
	flagCaughtUp = 1 << iota
	flagWasActive
	flagUnfit
)

// encodeReport returns the join metadata of a member that subscribes to topics.
func encodeReport(r report, topics []string) []byte {
	f := fields{
		tagInstance:   []byte(r.instance),
		tagRack:       []byte(r.rack),
		tagAddress:    []byte(r.address),
		tagGeneration: packNumbers(int64(r.generation)),
		tagJoins:      packNumbers(int64(r.joins)),
		tagLeaving:    packBool(r.Leaving),
		tagOwned:      packKeyGroups(r.Owned),
		tagCopies:     packCopies(r.Copies),
		tagStandby:    packKeyGroups(r.standby),
		tagWarming:    packKeyGroups(r.warming),
		tagPromised:   packKeyGroups(r.promised),
	}
	envelope := kmsg.ConsumerMemberMetadata{Topics: topics, UserData: f.seal(reportMagic)}
	return envelope.AppendTo(nil)
}

// decodeReport returns a member's report and the topics that it subscribes to.
func decodeReport(metadata []byte) (report, []string, error) {
	var envelope kmsg.ConsumerMemberMetadata
	if err := envelope.ReadFrom(metadata); err != nil {
		return report{}, nil, fmt.Errorf("read a member's report: %w: %w", errForeign, err)
	}
	d := unseal(envelope.UserData, reportMagic)
	r := report{
		holdings: holdings{
			Owned:   d.keyGroups(tagOwned),
			Copies:  d.copies(tagCopies),
			Leaving: d.number(tagLeaving) != 0,
		},
		instance:   string(d.fields[tagInstance]),
		rack:       string(d.fields[tagRack]),
		address:    string(d.fields[tagAddress]),
		generation: d.narrow(d.number(tagGeneration)),
		standby:    d.keyGroups(tagStandby),
		warming:    d.keyGroups(tagWarming),
		promised:   d.keyGroups(tagPromised),
		joins:      uint64(d.number(tagJoins)),
	}
	if d.err != nil {
		return report{}, nil, fmt.Errorf("read a member's report: %w", d.err)
	}
	return r, envelope.Topics, nil
}

// encodeAssignment returns what the leader sends to a member. Only Kafka's
// tools read partitions.
func encodeAssignment(a Assignment, partitions map[string][]int32) []byte {
	f := fields{
		tagActive:   packKeyGroups(a.Active),
		tagStandby:  packKeyGroups(a.Standby),
		tagWarming:  packKeyGroups(a.Warming),
		tagPromised: packKeyGroups(a.promised),
		tagRejoin:   packBool(a.Rejoin),
		tagStayers:  packNumbers(int64(a.Stayers)),
	}
	envelope := kmsg.ConsumerMemberAssignment{UserData: f.seal(assignmentMagic)}
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		envelope.Topics = append(envelope.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: partitions[topic]})
	}
	return envelope.AppendTo(nil)
}

// decodeAssignment returns a member's assignment. A member that the leader
// left out receives no data: it owns nothing, and asks again.
func decodeAssignment(data []byte) (Assignment, error) {
	if len(data) == 0 {
		return Assignment{Rejoin: true}, nil
	}
	var envelope kmsg.ConsumerMemberAssignment
	if err := envelope.ReadFrom(data); err != nil {
		return Assignment{}, fmt.Errorf("read the assignment: %w: %w", errForeign, err)
	}
	d := unseal(envelope.UserData, assignmentMagic)
	a := Assignment{
		Active:   d.keyGroups(tagActive),
		Standby:  d.keyGroups(tagStandby),
		Warming:  d.keyGroups(tagWarming),
		promised: d.keyGroups(tagPromised),
		Rejoin:   d.number(tagRejoin) != 0,
		Stayers:  int(d.narrow(d.number(tagStayers))),
	}
	if d.err != nil {
		return Assignment{}, fmt.Errorf("read the assignment: %w", d.err)
	}
	return a, nil
}

func packBool(b bool) []byte {
	if b {
		return packNumbers(1)
	}
	return packNumbers(0)
}

// packKeyGroups stores differences, which take a byte each in a dense list.
func packKeyGroups(groups []int32) []byte {
	numbers := make([]int64, len(groups))
	var last int64
	for i, g := range groups {
		numbers[i], last = int64(g)-last, int64(g)
	}
	return packNumbers(numbers...)
}

func (d *fieldReader) keyGroups(tag uint64) []int32 {
	var groups []int32
	var last int64
	for _, step := range d.numbers(tag) {
		last += step
		groups = append(groups, d.narrow(last))
	}
	return groups
}

// A copy is the difference from the last key group, the offset and the flags.
const numbersPerCopy = 3

func packCopies(copies []Copy) []byte {
	numbers := make([]int64, 0, numbersPerCopy*len(copies))
	var last int64
	for _, c := range copies {
		var flags int64
		if c.CaughtUp {
			flags |= flagCaughtUp
		}
		if c.WasActive {
			flags |= flagWasActive
		}
		if c.Unfit {
			flags |= flagUnfit
		}
		numbers = append(numbers, int64(c.KeyGroup)-last, c.Offset, flags)
		last = int64(c.KeyGroup)
	}
	return packNumbers(numbers...)
}

func (d *fieldReader) copies(tag uint64) []Copy {
	numbers := d.numbers(tag)
	if len(numbers)%numbersPerCopy != 0 {
		d.damaged("field %d ends within a copy", tag)
		return nil
	}
	var copies []Copy
	var last int64
	for n := range slices.Chunk(numbers, numbersPerCopy) {
		last += n[0]
		copies = append(copies, Copy{
			KeyGroup:  d.narrow(last),
			Offset:    n[1],
			CaughtUp:  n[2]&flagCaughtUp != 0,
			WasActive: n[2]&flagWasActive != 0,
			Unfit:     n[2]&flagUnfit != 0,
		})
	}
	return copies
}
