package coding

import (
	"encoding/json"
	"reflect"
)

// JSONShape names the kind of JSON value that t encodes as. It is stored beside state, so its answer for a type must
// never change.
func JSONShape(t reflect.Type) string {
	t = pointee(t)
	if marshalersOf(reflect.PointerTo(t)).encodes() {
		return "custom"
	}
	switch k := t.Kind(); {
	case k == reflect.Bool:
		return "boolean"
	case isInteger(k), k == reflect.Float32, k == reflect.Float64, t == reflect.TypeFor[json.Number]():
		return "number"
	case k == reflect.String, isBase64(t):
		return "string"
	case k == reflect.Slice, k == reflect.Array:
		return "array"
	case k == reflect.Struct, k == reflect.Map:
		return "object"
	default:
		return "any"
	}
}

func pointee(t reflect.Type) reflect.Type {
	for seen := map[reflect.Type]bool{}; t.Kind() == reflect.Pointer && !seen[t]; t = t.Elem() {
		seen[t] = true // type P *P is legal
	}
	return t
}

func isInteger(k reflect.Kind) bool { return reflect.Int <= k && k <= reflect.Uintptr }

func isBase64(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 &&
		!marshalersOf(reflect.PointerTo(t.Elem())).encodes()
}
