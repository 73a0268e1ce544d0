package protobuf

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/caddis-go/caddis/internal/coding"
)

// messagePlace names fields by number, as the bytes do. Places are stored beside state, so they must never change.
func messagePlace(step string, desc protoreflect.MessageDescriptor) coding.Place {
	fields := make([]protoreflect.FieldDescriptor, desc.Fields().Len())
	for i := range fields {
		fields[i] = desc.Fields().Get(i)
	}
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	return coding.Place{Step: step, Type: coding.Message(byOneof(fields)), Self: desc.FullName(), Inside: func() (inside []coding.Place) {
		for _, field := range fields {
			inside = append(inside, fieldPlace(field))
		}
		return inside
	}}
}

// byOneof returns the numbers of fields, with those of a oneof in one group, and each other alone.
func byOneof(fields []protoreflect.FieldDescriptor) (groups [][]string) {
	index := map[protoreflect.OneofDescriptor]int{}
	for _, field := range fields {
		oneof := field.ContainingOneof()
		if _, seen := index[oneof]; !seen || oneof == nil {
			index[oneof], groups = len(groups), append(groups, nil)
		}
		groups[index[oneof]] = append(groups[index[oneof]], fmt.Sprint(field.Number()))
	}
	return groups
}

func fieldPlace(field protoreflect.FieldDescriptor) coding.Place {
	step := fmt.Sprintf(".%d", field.Number())
	if field.Cardinality() == protoreflect.Repeated {
		return coding.Place{Step: step, Type: "repeated", Inside: func() []coding.Place { return []coding.Place{elementPlace("[]", field)} }}
	}
	return elementPlace(step, field)
}

func elementPlace(step string, field protoreflect.FieldDescriptor) coding.Place {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return messagePlace(step, field.Message())
	case protoreflect.EnumKind:
		return coding.Place{Step: step, Type: "int32"}
	default:
		return coding.Place{Step: step, Type: field.Kind().String()}
	}
}
