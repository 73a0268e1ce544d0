package protobuf

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// appendCanonical orders the fields by number. Go's deterministic order is not enough: it puts the members of oneofs
// and unknown fields last, so a key's bytes would differ from Java's, and between old code and new.
func (m message[T]) appendCanonical(dst []byte, v T) ([]byte, error) {
	out, err := m.marshal(proto.MarshalOptions{Deterministic: true}, dst, v)
	if err == nil {
		sortFields(out[len(dst):], m.Descriptor())
	}
	return out, err
}

// sortFields works in place, at every depth. The elements of a repeated field keep their order.
func sortFields(data []byte, desc protoreflect.MessageDescriptor) {
	type field struct {
		number protowire.Number
		data   []byte
	}
	fields := make([]field, 0, 16)
	for rest := data; len(rest) > 0; {
		number, wireType, size := protowire.ConsumeField(rest)
		if size < 0 { // only SetUnknown can cause this
			return
		}
		if known := desc.Fields().ByNumber(number); wireType == protowire.BytesType && known != nil && known.Message() != nil {
			_, _, tagSize := protowire.ConsumeTag(rest)
			inner, _ := protowire.ConsumeBytes(rest[tagSize:])
			sortFields(inner, known.Message())
		}
		fields, rest = append(fields, field{number, rest[:size]}), rest[size:]
	}
	byNumber := func(a, b field) int { return cmp.Compare(a.number, b.number) }
	if slices.IsSortedFunc(fields, byNumber) {
		return
	}
	slices.SortStableFunc(fields, byNumber)
	sorted := make([]byte, 0, len(data))
	for _, f := range fields {
		sorted = append(sorted, f.data...)
	}
	copy(data, sorted)
}
