package coding

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// What this file says of a type is stored beside state, so it must never change.

// JSONFields returns the places of t as JSON. Their paths are in lower case, as decoding matches names.
func JSONFields(t reflect.Type) Fields {
	return FieldsOf(jsonPlace("", t, member{}, func(p *Place, t reflect.Type, _ member) {
		if p.Step = strings.ToLower(p.Step); p.Type == "array" && t.Kind() == reflect.Array {
			p.Type = arrayOf + strconv.Itoa(t.Len())
		}
	}))
}

// JSONLayout lists the members of t as JSON in their order, with the shape of each and when it is left out. Two types with
// different layouts write different bytes for a key.
func JSONLayout(t reflect.Type) string {
	root := jsonPlace("", t, member{}, func(p *Place, t reflect.Type, m member) {
		isString := p.Type == "text" || p.Type == "time" || strings.HasPrefix(p.Type, "quoted ")
		if p.Type = JSONShape(t); isString {
			p.Type = "string"
		}
		p.Type += m.omission()
	})
	var members []string
	for path, p := range root.all() {
		members = append(members, path+" "+p.Type)
	}
	return strings.Join(members[1:], ", ")
}

// jsonPlace describes a t, which may be a member of an object. Adjust has the last word on each place.
func jsonPlace(step string, t reflect.Type, m member, adjust func(*Place, reflect.Type, member)) Place {
	t = pointee(t)
	p := Place{Step: step, Type: jsonType(t), Self: t}
	switch p.Type {
	case "array":
		p.Inside = func() []Place { return []Place{jsonPlace("[]", t.Elem(), member{}, adjust)} }
	case "map", "map by integers":
		p.Inside = func() []Place { return []Place{jsonPlace("{}", t.Elem(), member{}, adjust)} }
	case "object":
		p.Closed, p.Inside = true, func() (inside []Place) {
			for _, m := range new(walker).members([]reflect.Type{t}, "", true) {
				inside = append(inside, jsonPlace("."+m.name, m.field.Type, *m, adjust))
			}
			return inside
		}
	}
	if shape := JSONShape(t); m.quoted && slices.Contains([]string{"boolean", "number", "string"}, shape) {
		p.Type = "quoted " + shape
	}
	adjust(&p, t, m)
	return p
}

func jsonType(t reflect.Type) string {
	shape, k := JSONShape(t), t.Kind()
	switch {
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case shape == Custom && !marshalersOf(reflect.PointerTo(t)).toJSON:
		return "text"
	case shape == Custom, shape == "any":
		return Custom
	case k == reflect.Int:
		return "int64"
	case k == reflect.Uint, k == reflect.Uintptr:
		return "uint64"
	case shape == "number" && k != reflect.String:
		return k.String()
	case isBase64(t):
		return "bytes"
	case k == reflect.Map && isInteger(t.Key().Kind()) && !marshalersOf(t.Key()).toText:
		return "map by integers"
	case k == reflect.Map:
		return "map"
	}
	return shape
}

// JSONShape names the kind of JSON value that t encodes as.
func JSONShape(t reflect.Type) string {
	t = pointee(t)
	if marshalersOf(reflect.PointerTo(t)).encodes() {
		return Custom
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
