package coding

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

// Fields give the type of each place in a value, by its path. Places may be added and removed, but stored data is refused
// if the type of one has changed to one that does not read it.
type Fields map[string]string

// readers lists, for a type, the others that read all of its values as they were meant.
var readers = map[string][]string{
	"int8":    {"int16", "int32", "int64", "float32", "float64", "number"},
	"int16":   {"int32", "int64", "float32", "float64", "number"},
	"int32":   {"int64", "float64", "number"},
	"int64":   {"number"},
	"uint8":   {"uint16", "uint32", "uint64", "int16", "int32", "int64", "float32", "float64", "number"},
	"uint16":  {"uint32", "uint64", "int32", "int64", "float32", "float64", "number"},
	"uint32":  {"uint64", "int64", "float64", "number"},
	"uint64":  {"number"},
	"float32": {"float64", "number"},
	"float64": {"number"},
	"string":  {"text"},
	"text":    {"string"},
	"time":    {"string", "text"},

	"map by integers": {"map"},
	"sint32":          {"sint64"}, // of Protobuf
}

// custom is the type of what has a marshaler of its own, which is trusted.
const custom = "custom"

// Reads reports whether a field of the declared type reads what one of the stored type wrote.
func Reads(declared, stored string) bool {
	return declared == stored || declared == custom || stored == custom || slices.Contains(readers[stored], declared)
}

// maxFields bounds what the catalog holds of one type. Of a larger one, it has the places nearest the top.
const maxFields = 500

// JSONFields returns the places of t as JSON. A path is made of ".name" for a member, "[]" for an array's elements and
// "{}" for a map's values. They are stored beside state, so the answer for a type must never change.
func JSONFields(t reflect.Type) Fields {
	fields := Fields{}
	for queue := []place{{t: t}}; len(queue) > 0 && len(fields) < maxFields; queue = queue[1:] {
		p := queue[0]
		p.t = pointee(p.t)
		kind := jsonType(p.t)
		if p.quoted && slices.Contains([]string{"boolean", "number", "string"}, JSONShape(p.t)) {
			kind = "quoted " + JSONShape(p.t)
		}
		if _, taken := fields[p.path]; taken { // by a name that differs only in case
			kind = custom
		}
		fields[p.path] = kind
		if !slices.Contains(p.within, p.t) && len(queue) < maxFields {
			queue = append(queue, p.inside(kind)...)
		}
	}
	return fields
}

type place struct {
	path   string
	t      reflect.Type
	quoted bool
	within []reflect.Type
}

func (p place) inside(kind string) (places []place) {
	within := append(slices.Clip(p.within), p.t)
	switch kind {
	case "array":
		places = []place{{path: p.path + "[]", t: p.t.Elem(), within: within}}
	case "map", "map by integers":
		places = []place{{path: p.path + "{}", t: p.t.Elem(), within: within}}
	case "object":
		for _, m := range new(walker).members([]reflect.Type{p.t}, "", true) {
			// Decoding matches names whatever their case.
			places = append(places, place{p.path + "." + strings.ToLower(m.name), m.field.Type, m.quoted, within})
		}
	}
	return places
}

func jsonType(t reflect.Type) string {
	shape, k := JSONShape(t), t.Kind()
	switch {
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case shape == custom && !marshalersOf(reflect.PointerTo(t)).toJSON:
		return "text"
	case shape == custom, shape == "any":
		return custom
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
