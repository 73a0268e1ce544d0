package avro

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/avro"

	"github.com/caddis-go/caddis/internal/coding"
)

// placeOf describes a node whose references are expanded. Places are stored beside state, so they must never change.
func placeOf(step string, n *avro.SchemaNode) coding.Place {
	choices := nonNull(n)
	if len(choices) != 1 { // which branch reads which is left to Avro's resolution
		return coding.Place{Step: step, Type: coding.Custom, Inside: func() (inside []coding.Place) {
			for _, choice := range choices {
				inside = append(inside, placeOf("{"+cmp.Or(fullName(choice), choice.Type)+"}", choice))
			}
			return inside
		}}
	}
	n = choices[0]
	var self any
	if isRecord(n) {
		self = fullName(n)
	}
	return coding.Place{Step: step, Type: placeType(n), Self: self, Closed: isRecord(n), Inside: func() (inside []coding.Place) {
		if element := cmp.Or(n.Items, n.Values); element != nil {
			return []coding.Place{placeOf("[]", element)}
		}
		for i := range n.Fields {
			inside = append(inside, fieldPlace(&n.Fields[i]))
		}
		return inside
	}}
}

// fieldPlace lists a field that has been renamed under its first alias, where code from before the renaming knows it.
func fieldPlace(field *avro.SchemaField) coding.Place {
	var steps []string
	for _, name := range append(slices.Clip(field.Aliases), field.Name) {
		steps = append(steps, "."+name)
	}
	p := placeOf(steps[0], &field.Type)
	p.Aliases = steps[1:]
	return p
}

// placeType uses the names under which a number may widen without loss.
func placeType(n *avro.SchemaNode) string {
	switch logical := logicalType(n); logical {
	case "", "uuid":
	case "decimal":
		return fmt.Sprintf("decimal(%d,%d)", n.Precision, n.Scale)
	default:
		return logical
	}
	switch n.Type {
	case "int", "long", "float", "double":
		return map[string]string{"int": "int32", "long": "int64", "float": "float32", "double": "float64"}[n.Type]
	case "string", "bytes": // each reads the other
		return "string"
	case "enum":
		return coding.Enum(n.Symbols)
	case "boolean", "fixed", "array", "map":
		return n.Type
	default: // a record, or its reference to itself
		return "record"
	}
}
