package avro

import (
	"cmp"
	"fmt"

	"github.com/twmb/avro"

	"github.com/caddis-go/caddis/state/codec/internal/places"
)

// placeOf describes a node whose references are expanded. Places are stored beside state, so they must never change.
func placeOf(step string, n *avro.SchemaNode) places.Place {
	choices := nonNull(n)
	if len(choices) != 1 {
		return places.Place{Step: step, Type: "custom"} // which is left to Avro's resolution
	}
	n = choices[0]
	return places.Place{Step: step, Type: placeType(n), Inside: func() (inside []places.Place) {
		if element := cmp.Or(n.Items, n.Values); element != nil {
			return []places.Place{placeOf("[]", element)}
		}
		for i := range n.Fields {
			inside = append(inside, placeOf("."+n.Fields[i].Name, &n.Fields[i].Type))
		}
		return inside
	}}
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
	case "boolean", "enum", "fixed", "array", "map":
		return n.Type
	default: // a record, or its reference to itself
		return "record"
	}
}
