package offsets

import "slices"

// MaxKeyGroups is the most key groups that an app can have.
const MaxKeyGroups = 1 << 15

// A Position says how far a key group has got. The one in the changelog is the truth.
type Position struct {
	Epoch     int64 // counts the key group's committed epochs
	KeyGroups int32
	Inputs    []Input // also those that the running graph does not read
	// Broadcasts say how far the topics of broadcast state had been read. The next owner reads at least as far.
	Broadcasts []Input
	Operators  []Operator // those with event time
	Carried    []Carry    // left by rescaling
}

// An Operator is the event time that an operator has acted on. It holds even if a later graph would derive an earlier one.
type Operator struct {
	Name string
	OperatorTime
	// Inherited are the times of key groups from before rescaling, while they are ahead of these.
	Inherited []Inherited
}

// An OperatorTime is in milliseconds.
type OperatorTime struct {
	Watermark int64
	Closed    int64 // its windows up to this time have given their final results
	// Firing says that some timers of the next millisecond may have fired, so that for all but the rest that has passed too.
	Firing bool
}

// Passed returns the time as it is once the timers that are firing have done so.
func (t OperatorTime) Passed() OperatorTime {
	if t.Firing {
		return OperatorTime{Watermark: t.Watermark + 1, Closed: t.Closed + 1}
	}
	return t
}

// OrLater returns the later of two times.
func (t OperatorTime) OrLater(other OperatorTime) OperatorTime {
	watermark := max(t.Watermark, other.Watermark)
	return OperatorTime{watermark, max(t.Closed, other.Closed), max(t.Passed().Watermark, other.Passed().Watermark) > watermark}
}

// Inherited is an operator's time for the keys that were in one key group when there was another number of them.
type Inherited struct {
	KeyGroup, KeyGroups int32
	OperatorTime
}

// Ahead reports whether an inherited time still says more than the operator's own.
func (op Operator) Ahead(h Inherited) bool { return op.OrLater(h.OperatorTime) != op.OperatorTime }

// A Carry is the progress in a copy of unread records that lay in the wrong partitions after rescaling. It is read before the
// partition with its number of the input that it stands for.
type Carry struct {
	Input
	For string
	End int64
}

// Done reports whether all has been read. Such a Carry is not stored.
func (c Carry) Done() bool { return c.Offset >= c.End }

// An Input is the progress in one partition.
type Input struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
	Offset    int64 // of the next record
	Keyed     bool  // it feeds keyed state without a shuffle
	Left      bool  // the app has moved from this topic to another
	Looped    bool  // the app also writes to this topic, which is no shuffle
	Timed     bool  // it has event time, and Times are set
	Times
}

// Times are a partition's event time, in milliseconds.
type Times struct {
	Watermark int64 // no more records are expected up to it
	Leap      int64 // a watermark that is too far ahead to trust until another record confirms it
	Reached   int64 // the watermark that the partition's operators have acted on
}

// FindCarry returns what has yet to be read before a partition, or nil.
func (p Position) FindCarry(topic string, partition int32) *Carry {
	if i := slices.IndexFunc(p.Carried, func(c Carry) bool { return c.For == topic && c.Partition == partition && !c.Done() }); i >= 0 {
		return &p.Carried[i]
	}
	return nil
}

// Find returns the progress in a partition, or nil.
func (p Position) Find(topic string, partition int32) *Input {
	if i := slices.IndexFunc(p.Inputs, func(in Input) bool { return in.Topic == topic && in.Partition == partition }); i >= 0 {
		return &p.Inputs[i]
	}
	return nil
}
