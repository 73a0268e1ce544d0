package avro

import (
	"cmp"
	"slices"

	"github.com/twmb/avro"
)

// withReadersNames gives a writer's fields their former names where the reader has only those. Avro heeds the reader's
// aliases alone, so old code would take a field that new code has renamed for missing, and write the default over it.
func withReadersNames(writer, reader *avro.Schema) (*avro.Schema, error) {
	known := map[string]*avro.SchemaNode{}
	eachRecord(reader.Root(), func(n *avro.SchemaNode) { known[fullName(n)] = n })
	root, renamed := writer.Root(), false
	eachRecord(root, func(written *avro.SchemaNode) {
		read := known[fullName(written)]
		for i := range written.Fields {
			field := &written.Fields[i]
			if read == nil || answersTo(read, field.Name) {
				continue
			}
			for _, former := range field.Aliases {
				taken := slices.ContainsFunc(written.Fields, func(f avro.SchemaField) bool { return f.Name == former })
				if !taken && answersTo(read, former) {
					field.Name, field.Aliases, renamed = former, nil, true
					break
				}
			}
		}
	})
	if !renamed {
		return writer, nil
	}
	return root.Schema(javaNames)
}

func answersTo(record *avro.SchemaNode, name string) bool {
	return slices.ContainsFunc(record.Fields, func(f avro.SchemaField) bool { return f.Name == name || slices.Contains(f.Aliases, name) })
}

// eachRecord visits the records that n defines.
func eachRecord(n *avro.SchemaNode, visit func(*avro.SchemaNode)) {
	if isRecord(n) {
		visit(n)
	}
	if element := cmp.Or(n.Items, n.Values); element != nil {
		eachRecord(element, visit)
	}
	for i := range n.Branches {
		eachRecord(&n.Branches[i], visit)
	}
	for i := range n.Fields {
		eachRecord(&n.Fields[i].Type, visit)
	}
}
