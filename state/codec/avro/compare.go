package avro

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/avro"
)

// compare walks a Go type beside its schema. A misfit would fail every record, and is better found at start. A loss
// is harmless on a topic, but rules out state.
func compare(t reflect.Type, schema *avro.Schema) (misfits, losses error) {
	var c comparison
	c.value(t, schema.Root().ExpandReferences(), cmp.Or(t.Name(), "value"))
	return join(c.misfits), join(c.losses)
}

func join(problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "; "))
}

type comparison struct{ misfits, losses []string }

func (c *comparison) value(t reflect.Type, n *avro.SchemaNode, path string) {
	for depth := 0; t.Kind() == reflect.Pointer && depth < 8; depth++ { // type P *P is legal
		t = t.Elem()
	}
	choices := nonNull(n)
	if len(choices) > 0 && t.Kind() == reflect.Interface {
		c.losses = append(c.losses, path+" is an interface, and Avro does not record the Go type inside (use a concrete type)")
		return
	}
	for _, choice := range choices {
		var branch comparison
		branch.single(t, choice, path)
		if c.losses = append(c.losses, branch.losses...); len(choices) == 1 { // a value need fit only one of several
			c.misfits = append(c.misfits, branch.misfits...)
		}
	}
}

// single takes a type that is no pointer, and a node that is no union.
func (c *comparison) single(t reflect.Type, n *avro.SchemaNode, path string) {
	switch kind := t.Kind(); {
	case logicalType(n) != "", !isRecord(n) && reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
	case isRecord(n) && kind == reflect.Struct:
		c.record(t, n, path)
	case !holds(t, n.Type):
		c.misfits = append(c.misfits, fmt.Sprintf("%s is a %v, and the schema has %s", path, t, n.Type))
	case isRecord(n):
		c.losses = append(c.losses, path+" is no struct, so it can have more than the record's fields (use a struct)")
	case n.Items != nil:
		c.value(t.Elem(), n.Items, path+"[]")
	case n.Values != nil:
		c.value(t.Elem(), n.Values, path+"[]")
	case n.Type == "float" && kind != reflect.Float32, n.Type == "double" && kind != reflect.Float64 && kind != reflect.Float32:
		c.losses = append(c.losses, fmt.Sprintf("%s is a %v, which %s would round (change one of them)", path, t, n.Type))
	}
}

// holds reports whether values of an Avro type can be kept in a t.
func holds(t reflect.Type, avroType string) bool {
	kind := t.Kind()
	sequence := kind == reflect.Slice || kind == reflect.Array
	switch avroType {
	case "boolean":
		return kind == reflect.Bool
	case "int", "long", "float", "double":
		return reflect.Int <= kind && kind <= reflect.Float64 || t == reflect.TypeFor[json.Number]()
	case "string", "bytes", "fixed":
		return kind == reflect.String || sequence && t.Elem().Kind() == reflect.Uint8
	case "enum":
		return kind == reflect.String || reflect.Int <= kind && kind <= reflect.Uint64
	case "array":
		return sequence
	case "map":
		return kind == reflect.Map
	case "record", "error":
		return kind == reflect.Map || t == reflect.TypeFor[avro.ArrayRecord]()
	default: // a record's reference to itself
		return true
	}
}

func (c *comparison) record(t reflect.Type, n *avro.SchemaNode, path string) {
	members := membersOf(t, path, nil)
	// Of the members with one name, a tagged one wins, and then the shallowest.
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Or(a.untagged-b.untagged, a.depth-b.depth) })
	for _, field := range n.Fields {
		i := slices.IndexFunc(members, func(m member) bool { return m.name == field.Name })
		if i < 0 {
			c.misfits = append(c.misfits, fmt.Sprintf("%s has no field for %[2]s (add an exported one, tagged avro:%[2]q)", path, field.Name))
			continue
		}
		m := members[i]
		members = slices.Delete(members, i, i+1)
		if m.omitsZero && field.HasDefault && field.Default != nil && !reflect.ValueOf(field.Default).IsZero() {
			c.losses = append(c.losses, m.path+" is tagged omitzero, so zero would come back as the default (remove the option)")
		}
		c.value(m.t, &field.Type, m.path)
	}
	for _, m := range members {
		c.losses = append(c.losses, m.path+" is not in the schema (add it there, or keep it out of state)")
	}
}

// A member is a field that holds data, perhaps inside embedded structs.
type member struct {
	t               reflect.Type
	path            string
	name            string // empty if Avro ignores the field
	depth, untagged int
	omitsZero       bool
}

func membersOf(t reflect.Type, path string, outer []reflect.Type) (members []member) {
	outer = append(slices.Clip(outer), t)
	for f := range t.Fields() {
		tag := strings.Split(f.Tag.Get("avro"), ",")
		m := member{t: f.Type, path: path + "." + f.Name, name: tag[0], depth: len(outer), omitsZero: slices.Contains(tag[1:], "omitzero")}
		target := f.Type
		if target.Kind() == reflect.Pointer {
			target = target.Elem()
		}
		inlined := target.Kind() == reflect.Struct && (f.Anonymous && m.name == "" || slices.Contains(tag[1:], "inline"))
		switch {
		case inlined && !slices.Contains(outer, target):
			members = append(members, membersOf(target, m.path, outer)...)
			continue
		case !f.IsExported() && !f.Anonymous, m.name == "-":
			if m.name = ""; f.Name == "_" || f.Type.Size() == 0 {
				continue
			}
		case m.name == "":
			m.name, m.untagged = f.Name, 1
		}
		members = append(members, m)
	}
	return members
}
