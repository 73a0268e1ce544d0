package coding

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// JSONLossless returns an error, naming every place and its cure, if a value of type t would not come back from JSON
// as it was put. It follows the rules of encoding/json for a pointer to the value.
func JSONLossless(t reflect.Type) error {
	w := walker{seen: map[visit]bool{}}
	root := t.Name()
	if root == "" || strings.Contains(root, "[") {
		root = "value"
	}
	w.value(t, root, true)
	if len(w.losses) == 0 {
		return nil
	}
	return fmt.Errorf("codec.JSON[%s] cannot hold state: %s", TypeName(t), strings.Join(w.losses, "; "))
}

type walker struct {
	seen   map[visit]bool
	losses []string
}

type visit struct {
	t           reflect.Type
	addressable bool
}

func (w *walker) refuse(path, problem, cure string) {
	w.losses = append(w.losses, fmt.Sprintf("%s %s (%s)", path, problem, cure))
}

// value checks a t found at path. Only an addressable value has its pointer's methods called when it is encoded.
func (w *walker) value(t reflect.Type, path string, addressable bool) {
	if t.Name() != "" { // recursion needs a name
		if w.seen[visit{t, addressable}] {
			return
		}
		w.seen[visit{t, addressable}] = true
	}
	if m := marshalersOf(reflect.PointerTo(t)); m.encodes() || m.decodes() {
		w.custom(t, path, addressable)
		return
	}
	switch t.Kind() {
	case reflect.Struct:
		w.object(t, path, addressable)
	case reflect.Pointer:
		w.pointer(t, path)
	case reflect.Slice:
		w.value(t.Elem(), path+"[]", true)
	case reflect.Array:
		w.value(t.Elem(), path+"[]", addressable)
	case reflect.Map:
		w.mapKey(t.Key(), path)
		w.value(t.Elem(), path+"[]", false)
	case reflect.Interface:
		w.refuse(path, "is an interface, and JSON does not record the type inside", "use a concrete type, or json.RawMessage")
	case reflect.Complex64, reflect.Complex128:
		w.refuse(path, "is a complex number, which JSON cannot hold", "use two floats")
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		w.refuse(path, "is a "+TypeName(t)+", which JSON cannot hold", "keep it out of state")
	default: // booleans, numbers and strings
	}
}

func (w *walker) pointer(t reflect.Type, path string) {
	elem := t.Elem()
	custom := marshalersOf(reflect.PointerTo(elem)).encodes()
	switch k := elem.Kind(); {
	case custom && t.Name() != "":
		w.refuse(path, "is a named pointer type, which hides the unmarshaler of "+TypeName(elem), "use *"+TypeName(elem))
	case !custom && (k == reflect.Pointer || k == reflect.Slice || k == reflect.Map):
		w.refuse(path, "is a "+TypeName(t)+", and a pointer to nil would come back as a nil pointer", "drop the outer pointer")
	default:
		w.value(elem, path, true)
	}
}

// custom checks a type with marshaling methods. What they do is trusted; that both are called is not.
func (w *walker) custom(t reflect.Type, path string, addressable bool) {
	all, byValue := marshalersOf(reflect.PointerTo(t)), marshalersOf(t)
	is := "is a " + TypeName(t)
	if embedded, ok := promotedMarshaler(t); ok {
		if k := embedded.Type.Kind(); k == reflect.Pointer || k == reflect.Interface {
			w.refuse(path, "has its marshaler from the embedded "+embedded.Name+", which is nil when decoding", "give that field a name")
			return
		}
		for f := range t.Fields() {
			if f.Name != embedded.Name && holdsData(f) {
				w.refuse(path+"."+f.Name, "is dropped by the marshaler of the embedded "+embedded.Name, "give the embedded field a name")
			}
		}
		if _, again := promotedMarshaler(embedded.Type); again {
			w.custom(embedded.Type, path+"."+embedded.Name, true)
		}
	}
	switch {
	case all.toJSON && !all.fromJSON:
		w.refuse(path, is+", which has MarshalJSON but no UnmarshalJSON", "add it")
	case all.fromJSON && !all.encodes():
		w.refuse(path, is+", which has UnmarshalJSON but no MarshalJSON", "add it")
	case !all.decodes():
		w.refuse(path, is+", which has MarshalText but no UnmarshalText", "add it")
	case !all.encodes():
		w.refuse(path, is+", which has UnmarshalText but no MarshalText", "add it")
	case byValue.fromJSON || !all.fromJSON && byValue.fromText:
		w.refuse(path, is+", whose unmarshaler has a value receiver and so fills a copy", "give it a pointer receiver")
	case !addressable && (all.toJSON != byValue.toJSON || !byValue.encodes()):
		w.refuse(path, is+", whose marshaler has a pointer receiver and is not called inside a map", "put pointers in the map, or give it a value receiver")
	case t.Name() == "":
		w.refuse(path, "is an unnamed struct, whose embedded unmarshaler is not called", "declare it as a type")
	}
}

func (w *walker) mapKey(t reflect.Type, path string) {
	encodes, decodes := marshalersOf(t).toText, marshalersOf(reflect.PointerTo(t)).fromText
	has := "has keys of type " + TypeName(t)
	switch k := t.Kind(); {
	case k == reflect.String && decodes:
		w.refuse(path, has+", which are written as they are but read with UnmarshalText", "use plain strings as keys")
	case k == reflect.String, isInteger(k) && !encodes && !decodes:
	case k == reflect.Pointer, k == reflect.Interface, !encodes && !decodes:
		w.refuse(path, has+", which JSON cannot hold", "use strings, integers, or a type with MarshalText and UnmarshalText")
	case !encodes || !decodes || marshalersOf(t).fromText:
		w.refuse(path, has+", whose text methods do not pair up", "give it MarshalText with a value receiver and UnmarshalText with a pointer receiver")
	}
}

func (w *walker) object(t reflect.Type, path string, addressable bool) {
	members := w.members([]reflect.Type{t}, path, addressable)
	for _, m := range members {
		rival := slices.IndexFunc(members, func(o *member) bool { return o != m && o.name == m.name && !m.beats(o) })
		switch {
		case rival >= 0:
			w.refuse(m.path, fmt.Sprintf("is dropped, since %s has the JSON name %q too", members[rival].path, m.name), "give one of them another name in a json tag")
		case m.omitEmpty && m.field.Type.Kind() == reflect.Map:
			// An empty slice that turns nil is let through: unlike a nil map, it can still be added to.
			w.refuse(m.path, "is a map tagged omitempty, so an empty one would come back nil", "use omitzero")
		default:
			w.value(m.field.Type, m.path, m.addressable)
		}
	}
}
