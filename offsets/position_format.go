package offsets

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Append appends the position's stored form.
func (p Position) Append(dst []byte) []byte {
	dst = kbin.AppendVarlong(dst, p.Epoch)
	dst = kbin.AppendVarint(dst, p.KeyGroups)
	dst = appendList(dst, p.Inputs, appendInput)
	dst = appendList(dst, p.Broadcasts, appendInput)
	dst = appendList(dst, p.Operators, appendOperator)
	return appendList(dst, slices.DeleteFunc(slices.Clone(p.Carried), Carry.Done), appendCarry)
}

// ParsePosition is the inverse of Append.
func ParsePosition(data []byte) (Position, error) {
	r := &kbin.Reader{Src: data}
	p := Position{
		Epoch: r.Varlong(), KeyGroups: r.Varint(), Inputs: readList(r, readInput), Broadcasts: readList(r, readInput),
		Operators: readList(r, readOperator), Carried: readList(r, readCarry),
	}
	err := r.Complete()
	if err == nil && len(r.Src) > 0 {
		err = errors.New("it goes on after its end")
	}
	for _, op := range p.Operators {
		if err == nil && slices.ContainsFunc(op.Inherited, Inherited.impossible) {
			err = errors.New("it has a time from a key group that cannot have existed")
		}
	}
	if err != nil {
		return Position{}, fmt.Errorf("malformed position: %w", err)
	}
	return p, nil
}

func (h Inherited) impossible() bool { return h.KeyGroup < 0 || h.KeyGroup >= h.KeyGroups }

func appendList[T any](dst []byte, list []T, appendOne func([]byte, T) []byte) []byte {
	dst = kbin.AppendVarint(dst, int32(len(list)))
	for _, one := range list {
		dst = appendOne(dst, one)
	}
	return dst
}

func readList[T any](r *kbin.Reader, readOne func(*kbin.Reader) T) (list []T) {
	for n := r.VarintArrayLen(); n > 0 && r.Ok(); n-- {
		list = append(list, readOne(r))
	}
	return list
}

// flags returns an input's flags, from the lowest bit up.
func (in *Input) flags() [4]*bool { return [4]*bool{&in.Timed, &in.Keyed, &in.Left, &in.Looped} }

func appendInput(dst []byte, in Input) []byte {
	dst = kbin.AppendVarintString(dst, in.Topic)
	dst = kbin.AppendUuid(dst, in.TopicID)
	dst = kbin.AppendVarint(dst, in.Partition)
	dst = kbin.AppendVarlong(dst, in.Offset)
	var bits byte
	for bit, flag := range in.flags() {
		if *flag {
			bits |= 1 << bit
		}
	}
	if dst = append(dst, bits); in.Timed {
		dst = kbin.AppendVarlong(dst, in.Watermark)
		dst = kbin.AppendVarlong(dst, in.Leap)
		dst = kbin.AppendVarlong(dst, in.Reached-in.Watermark)
	}
	return dst
}

func readInput(r *kbin.Reader) Input {
	in := Input{Topic: r.VarintString(), TopicID: r.Uuid(), Partition: r.Varint(), Offset: r.Varlong()}
	bits := r.Int8()
	for bit, flag := range in.flags() {
		*flag = bits&(1<<bit) != 0
	}
	if in.Timed {
		in.Watermark, in.Leap = r.Varlong(), r.Varlong()
		in.Reached = in.Watermark + r.Varlong()
	}
	return in
}

func appendOperator(dst []byte, op Operator) []byte {
	dst = appendTime(kbin.AppendVarintString(dst, op.Name), op.OperatorTime, 0)
	return appendList(dst, op.Inherited, func(dst []byte, h Inherited) []byte {
		return appendTime(kbin.AppendVarint(kbin.AppendVarint(dst, h.KeyGroup), h.KeyGroups), h.OperatorTime, op.Watermark)
	})
}

func readOperator(r *kbin.Reader) Operator {
	op := Operator{Name: r.VarintString(), OperatorTime: readTime(r, 0)}
	op.Inherited = readList(r, func(r *kbin.Reader) Inherited {
		return Inherited{KeyGroup: r.Varint(), KeyGroups: r.Varint(), OperatorTime: readTime(r, op.Watermark)}
	})
	return op
}

func appendTime(dst []byte, t OperatorTime, base int64) []byte {
	return kbin.AppendBool(kbin.AppendVarlong(kbin.AppendVarlong(dst, t.Watermark-base), t.Closed-t.Watermark), t.Firing)
}

func readTime(r *kbin.Reader, base int64) OperatorTime {
	watermark := base + r.Varlong()
	return OperatorTime{watermark, watermark + r.Varlong(), r.Bool()}
}

func appendCarry(dst []byte, c Carry) []byte {
	return kbin.AppendVarlong(kbin.AppendVarintString(appendInput(dst, c.Input), c.For), c.End)
}

func readCarry(r *kbin.Reader) Carry {
	return Carry{Input: readInput(r), For: r.VarintString(), End: r.Varlong()}
}
