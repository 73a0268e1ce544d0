package protobuf

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/caddis-go/caddis/state/codec/internal/framed"
)

// documentOf returns a file as a descriptor in base64, which is how Confluent's Python client registers one too.
func documentOf(fd protoreflect.FileDescriptor, done map[string]*framed.Document) *framed.Document {
	if doc := done[fd.Path()]; doc != nil {
		return doc
	}
	// A descriptor that came from the library can be marshaled.
	descriptor, _ := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(protodesc.ToFileDescriptorProto(fd))
	doc := &framed.Document{Name: fd.Path(), Text: base64.StdEncoding.EncodeToString(descriptor)}
	done[fd.Path()] = doc
	for i := range fd.Imports().Len() {
		if imported := fd.Imports().Get(i); !isBuiltIn(imported.Path()) {
			doc.Imports = append(doc.Imports, documentOf(imported, done))
		}
	}
	return doc
}

// isBuiltIn reports whether a registry knows a file without being told.
func isBuiltIn(path string) bool {
	return strings.HasPrefix(path, "google/protobuf/") || strings.HasPrefix(path, "google/type/") || strings.HasPrefix(path, "confluent/")
}

// A file is a registered schema. A record says which of its messages it holds by message indexes: the position of the
// message in the file, then in that message, and so on.
type file struct {
	messages map[string]declared // by full name
	names    map[string]string   // by encoded indexes
}

type declared struct {
	fields  []*descriptorpb.FieldDescriptorProto
	indexes []byte
}

// parseFile takes .proto source or a descriptor in base64.
func parseFile(text string) (*file, error) {
	fd := new(descriptorpb.FileDescriptorProto)
	descriptor, err := base64.StdEncoding.DecodeString(text)
	isSource := err != nil
	if isSource {
		fd, err = parseSource(text)
	} else {
		err = proto.Unmarshal(descriptor, fd)
	}
	if err != nil {
		return nil, fmt.Errorf("parsing the registered schema: %w", err)
	}
	prefix := ""
	if fd.GetPackage() != "" {
		prefix = fd.GetPackage() + "."
	}
	// Each map field has a hidden message in a descriptor, but not in source. Clients count either, so the numbering of
	// the registered form comes first, and the other fills its gaps.
	f := &file{map[string]declared{}, map[string]string{}}
	f.number(fd.GetMessageType(), prefix, nil, !isSource)
	f.number(fd.GetMessageType(), prefix, nil, isSource)
	return f, nil
}

func parseSource(text string) (*descriptorpb.FileDescriptorProto, error) {
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse("schema.proto", strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	return result.FileDescriptorProto(), nil
}

func (f *file) number(messages []*descriptorpb.DescriptorProto, prefix string, outer []int64, countMaps bool) {
	var position int64
	for _, m := range messages {
		hidden := m.GetOptions().GetMapEntry()
		if hidden && !countMaps {
			continue
		}
		name, path := prefix+m.GetName(), append(slices.Clip(outer), position)
		position++
		if hidden {
			continue
		}
		indexes := binary.AppendVarint(nil, int64(len(path)))
		for _, index := range path {
			indexes = binary.AppendVarint(indexes, index)
		}
		f.claim(indexes, name)
		if slices.Equal(path, []int64{0}) { // the first message has a short form
			indexes = []byte{0}
			f.claim(indexes, name)
		}
		if _, ok := f.messages[name]; !ok {
			f.messages[name] = declared{m.GetField(), indexes}
		}
		f.number(m.GetNestedType(), name+".", path, countMaps)
	}
}

func (f *file) claim(indexes []byte, name string) {
	if f.names[string(indexes)] == "" {
		f.names[string(indexes)] = name
	}
}

// cutIndexes returns the name of the message that the indexes at the start of data point to, and what follows them.
func (f *file) cutIndexes(data []byte) (name string, value []byte, err error) {
	count, end := binary.Varint(data)
	for ; count > 0 && end > 0; count-- {
		_, n := binary.Varint(data[end:])
		if n <= 0 {
			break
		}
		end += n
	}
	if count == 0 && end > 0 {
		name = f.names[string(data[:end])]
	}
	if name == "" {
		return "", nil, errors.New("the message indexes after the schema id are missing, or name no message of that schema")
	}
	return name, data[end:], nil
}

// covers returns an error unless those who read with f see every field of a message, and of its file's messages in it.
func (f *file) covers(desc protoreflect.MessageDescriptor, seen map[string]bool) error {
	name := string(desc.FullName())
	if seen[name] {
		return nil
	}
	seen[name] = true
	registered, ok := f.messages[name]
	if !ok {
		return fmt.Errorf("it has no message %s", name)
	}
	for i := range desc.Fields().Len() {
		field := desc.Fields().Get(i)
		if !slices.ContainsFunc(registered.fields, func(r *descriptorpb.FieldDescriptorProto) bool { return sameField(field, r) }) {
			return fmt.Errorf("it has no field %d of type %v for %s", field.Number(), field.Kind(), field.FullName())
		}
		if field.IsMap() {
			field = field.MapValue()
		}
		if inner := field.Message(); inner != nil && inner.ParentFile().Path() == desc.ParentFile().Path() {
			if err := f.covers(inner, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

func sameField(field protoreflect.FieldDescriptor, registered *descriptorpb.FieldDescriptorProto) bool {
	sameType := int(registered.GetType()) == int(field.Kind())
	if registered.GetTypeName() != "" { // source alone does not say whether the name is of a message or an enum
		sameType = field.Message() != nil || field.Enum() != nil
	}
	repeated := registered.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED
	return registered.GetNumber() == int32(field.Number()) && sameType && repeated == (field.Cardinality() == protoreflect.Repeated)
}
