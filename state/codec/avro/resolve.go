package avro

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/caddis-go/caddis/state/codec/internal/framed"
)

var javaNames = avro.WithLaxNames(avro.JavaNaming)

// parse parses a document after its imports, passing each text through prepare.
func parse(named *avro.SchemaCache, doc *framed.Document, prepare func(string) string) (*avro.Schema, error) {
	for _, imported := range doc.Imports {
		if _, err := parse(named, imported, prepare); err != nil {
			return nil, err
		}
	}
	return named.Parse(prepare(doc.Text), javaNames)
}

// parseWriter ignores defaults. A writer's are never used, and registries hold many that today's parsers refuse.
func parseWriter(doc *framed.Document) (*avro.Schema, error) {
	return parse(new(avro.SchemaCache), doc, func(text string) string {
		var tree any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&tree) != nil {
			return text // for the parser to explain
		}
		dropDefaults(tree)
		bare, _ := json.Marshal(tree) // it came from JSON
		return string(bare)
	})
}

func dropDefaults(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		delete(tree, "default")
		for _, child := range tree {
			dropDefaults(child)
		}
	case []any:
		for _, child := range tree {
			dropDefaults(child)
		}
	}
}

// A resolution is Avro's, less what would change the meaning of a value.
type resolution struct {
	exact bool // refuses to round a number, too
}

// resolve returns a schema that reads the writer's bytes into the reader's values.
func (how resolution) resolve(writer, reader *avro.Schema) (*avro.Schema, error) {
	resolved, err := avro.Resolve(writer, reader)
	if err == nil {
		err = how.sameUnits(writer.Root().ExpandReferences(), reader.Root().ExpandReferences(), "value")
	}
	if err != nil {
		return nil, fmt.Errorf("the codec's schema cannot read what the writer's wrote (a new field needs a default, a new name an alias): %w", err)
	}
	return resolved, nil
}

// sameUnits refuses what Avro's resolution lets through: reading milliseconds as microseconds, or days as either.
func (how resolution) sameUnits(writer, reader *avro.SchemaNode, path string) error {
	for _, w := range branches(writer) {
		r := counterpart(w, branches(reader))
		if r == nil {
			continue
		}
		if from, to := logicalType(w), logicalType(r); from != to && from != "" && to != "" {
			return fmt.Errorf("%s was written as %s and would be misread as %s; add a new field instead", path, from, to)
		}
		var err error
		switch {
		case how.exact && (w.Type == "int" && r.Type == "float" || w.Type == "long" && r.Type != "long"):
			err = fmt.Errorf("%s was written as %s, which %s would round; add a new field instead", path, w.Type, r.Type)
		case w.Items != nil && r.Items != nil:
			err = how.sameUnits(w.Items, r.Items, path+"[]")
		case w.Values != nil && r.Values != nil:
			err = how.sameUnits(w.Values, r.Values, path+"[]")
		default:
			err = how.sameFieldUnits(w, r, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (how resolution) sameFieldUnits(writer, reader *avro.SchemaNode, path string) error {
	written := make(map[string]*avro.SchemaNode, len(writer.Fields))
	for i := range writer.Fields {
		written[writer.Fields[i].Name] = &writer.Fields[i].Type
	}
	for _, field := range reader.Fields {
		for _, name := range append([]string{field.Name}, field.Aliases...) {
			if w := written[name]; w != nil {
				if err := how.sameUnits(w, &field.Type, path+"."+field.Name); err != nil {
					return err
				}
				break
			}
		}
	}
	return nil
}

// branches returns those of a union, and otherwise n itself.
func branches(n *avro.SchemaNode) []*avro.SchemaNode {
	if n.Type != "union" {
		return []*avro.SchemaNode{n}
	}
	all := make([]*avro.SchemaNode, len(n.Branches))
	for i := range all {
		all[i] = &n.Branches[i]
	}
	return all
}

func nonNull(n *avro.SchemaNode) []*avro.SchemaNode {
	return slices.DeleteFunc(branches(n), func(b *avro.SchemaNode) bool { return b.Type == "null" })
}

// counterpart returns the reader's branch that takes the values of a writer's, or nil if reading cannot change them.
func counterpart(w *avro.SchemaNode, readers []*avro.SchemaNode) *avro.SchemaNode {
	_, short := splitName(fullName(w))
	isShort := func(name string) bool { _, s := splitName(name); return s == short }
	widened := map[string][]string{
		"int": {"long", "float", "double"}, "long": {"float", "double"}, "string": {"bytes"}, "bytes": {"string"},
	}[w.Type]
	for _, matches := range []func(r *avro.SchemaNode) bool{
		func(r *avro.SchemaNode) bool { return r.Type == w.Type && fullName(r) == fullName(w) },
		func(r *avro.SchemaNode) bool {
			return r.Type == w.Type && (isShort(r.Name) || slices.ContainsFunc(r.Aliases, isShort))
		},
		func(r *avro.SchemaNode) bool { return slices.Contains(widened, r.Type) },
	} {
		if i := slices.IndexFunc(readers, matches); i >= 0 {
			return readers[i]
		}
	}
	return nil
}
