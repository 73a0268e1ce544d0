package coding

import (
	"reflect"
	"slices"
	"strconv"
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
	if length, fixed := arrayLength(stored); fixed {
		if room, _ := arrayLength(declared); declared == "array" || room > length {
			return true
		}
	}
	return declared == stored || declared == custom || stored == custom || slices.Contains(readers[stored], declared)
}

// arrayOf and a length make the type of a Go array, which decoding cuts longer values down to.
const arrayOf = "array of "

func arrayLength(kind string) (length int, fixed bool) {
	digits, fixed := strings.CutPrefix(kind, arrayOf)
	length, err := strconv.Atoi(digits)
	return length, fixed && err == nil
}

// maxFields is about how many places the catalog holds of one type. Of a larger one, it has the places nearest the top.
const maxFields = 500

// JSONFields returns the places of t as JSON. A path is made of ".name" for a member, "[]" for an array's elements and
// "{}" for a map's values. They are stored beside state, so the answer for a type must never change.
func JSONFields(t reflect.Type) Fields {
	fields := Fields{}
	for _, p := range places(t) {
		path := strings.ToLower(p.path) // as decoding matches names
		if _, taken := fields[path]; taken {
			p.kind = custom
		} else if p.kind == "array" && p.t.Kind() == reflect.Array {
			p.kind = arrayOf + strconv.Itoa(p.t.Len())
		}
		fields[path] = p.kind
	}
	return fields
}

// JSONLayout lists the members that every t has as JSON, in their order, with the kind of each. Two types with different
// layouts write different bytes for a key. It is stored beside state, so the answer for a type must never change.
func JSONLayout(t reflect.Type) string {
	var members []string
	for _, p := range places(t)[1:] {
		if p.optional {
			continue
		}
		shape := JSONShape(p.t)
		if p.quoted || p.kind == "text" || p.kind == "time" {
			shape = "string"
		}
		members = append(members, p.path+" "+shape)
	}
	return strings.Join(members, ", ")
}

type place struct {
	path, kind       string
	t                reflect.Type
	quoted, optional bool
	within           []reflect.Type
}

// places returns those of t, from the top down.
func places(t reflect.Type) []place {
	all := []place{{t: t}}
	for i := 0; i < len(all); i++ {
		p := &all[i]
		p.t = pointee(p.t)
		p.quoted = p.quoted && slices.Contains([]string{"boolean", "number", "string"}, JSONShape(p.t))
		if p.kind = jsonType(p.t); p.quoted {
			p.kind = "quoted " + JSONShape(p.t)
		}
		if !slices.Contains(p.within, p.t) && len(all) < maxFields {
			all = append(all, p.inside()...)
		}
	}
	return all
}

func (p *place) inside() (inner []place) {
	add := func(step string, t reflect.Type, quoted, optional bool) {
		inner = append(inner, place{
			path: p.path + step, t: t, quoted: quoted, optional: p.optional || optional, within: append(slices.Clip(p.within), p.t),
		})
	}
	switch p.kind {
	case "array":
		add("[]", p.t.Elem(), false, false)
	case "map", "map by integers":
		add("{}", p.t.Elem(), false, false)
	case "object":
		for _, m := range new(walker).members([]reflect.Type{p.t}, "", true) {
			add("."+m.name, m.field.Type, m.quoted, m.omitEmpty || m.omitZero)
		}
	}
	return inner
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
