package protobuf

import (
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/caddis-go/caddis/state/codec/internal/places"
)

// messagePlace names fields by number, as the bytes do. Places are stored beside state, so they must never change.
func messagePlace(step string, desc protoreflect.MessageDescriptor) places.Place {
	return places.Place{Step: step, Type: "message", Name: string(desc.FullName()), Inside: func() (inside []places.Place) {
		for i := range desc.Fields().Len() {
			inside = append(inside, fieldPlace(desc.Fields().Get(i)))
		}
		return inside
	}}
}

func fieldPlace(field protoreflect.FieldDescriptor) places.Place {
	step := fmt.Sprintf(".%d", field.Number())
	if field.Cardinality() == protoreflect.Repeated {
		return places.Place{Step: step, Type: "repeated", Inside: func() []places.Place { return []places.Place{elementPlace("[]", field)} }}
	}
	return elementPlace(step, field)
}

func elementPlace(step string, field protoreflect.FieldDescriptor) places.Place {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return messagePlace(step, field.Message())
	case protoreflect.EnumKind:
		return places.Place{Step: step, Type: "int32"}
	default:
		return places.Place{Step: step, Type: field.Kind().String()}
	}
}
