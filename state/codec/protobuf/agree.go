package protobuf

import (
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// agrees returns an error if f gives the number of one of a message's fields a type whose bytes mean something else.
// Protobuf itself would read a wrong number then, or leave the field empty. Messages of other files are not looked into.
func (f *file) agrees(desc protoreflect.MessageDescriptor, seen map[string]bool) error {
	name := string(desc.FullName())
	if seen[name] {
		return nil
	}
	seen[name] = true
	for _, written := range f.messages[name].fields {
		field := desc.Fields().ByNumber(protoreflect.FieldNumber(written.GetNumber()))
		if field == nil {
			continue
		}
		if !readsAs(written, field.Kind()) {
			return fmt.Errorf("%s was written as %s and would be misread as %v; give a field of another type a new number",
				field.FullName(), typeName(written), field.Kind())
		}
		if field.IsMap() {
			field = field.MapValue()
		}
		if inner := field.Message(); inner != nil {
			if err := f.agrees(inner, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

func readsAs(written *descriptorpb.FieldDescriptorProto, kind protoreflect.Kind) bool {
	if written.GetTypeName() != "" { // source alone does not say whether the name is of a message or an enum
		return kind == protoreflect.GroupKind || familyOf(kind) == protoreflect.BytesKind || familyOf(kind) == protoreflect.Int64Kind
	}
	return familyOf(protoreflect.Kind(written.GetType())) == familyOf(kind)
}

func typeName(field *descriptorpb.FieldDescriptorProto) string {
	if field.GetTypeName() != "" {
		return fmt.Sprintf("%q", field.GetTypeName())
	}
	return protoreflect.Kind(field.GetType()).String()
}

// familyOf returns one of the kinds that Protobuf's rules let stand for each other.
func familyOf(kind protoreflect.Kind) protoreflect.Kind {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind, protoreflect.EnumKind:
		return protoreflect.Int64Kind
	case protoreflect.StringKind, protoreflect.MessageKind:
		return protoreflect.BytesKind
	case protoreflect.Sint32Kind:
		return protoreflect.Sint64Kind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	default:
		return kind
	}
}
