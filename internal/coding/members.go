package coding

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A member is a field that competes for a name in a JSON object, perhaps from inside embedded structs.
type member struct {
	field       reflect.StructField
	path, name  string
	depth       int
	tagged      bool
	omitEmpty   bool
	omitZero    bool
	quoted      bool
	addressable bool
}

// beats says whether m gets the name that it shares with other. If neither does, JSON drops both.
func (m *member) beats(other *member) bool {
	return m.depth < other.depth || m.depth == other.depth && m.tagged && !other.tagged
}

// omission says when the member is left out, if ever.
func (m *member) omission() string {
	switch {
	case !m.omitEmpty && !m.omitZero:
		return ""
	case m.field.Type.Kind() == reflect.Pointer:
		return " unless nil"
	case m.omitEmpty && m.field.Type.Kind() != reflect.Struct:
		return " unless empty"
	case m.omitZero:
		return " unless zero"
	}
	return ""
}

// members flattens the last struct of chain, each of which is embedded in the one before it.
func (w *walker) members(chain []reflect.Type, path string, addressable bool) []*member {
	var members []*member
	for f := range chain[len(chain)-1].Fields() {
		at := path + "." + f.Name
		tag := f.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		has := func(option string) bool { return slices.Contains(strings.Split(options, ","), option) }
		if strings.ContainsFunc(name, invalidInName) {
			name = ""
		}
		target, indirect := f.Type, f.Type.Kind() == reflect.Pointer
		if indirect {
			target = target.Elem()
		}
		embedsStruct := f.Anonymous && target.Kind() == reflect.Struct

		switch {
		case !holdsData(f) && (!f.IsExported() || tag == "-"):
		case tag == "-":
			w.refuse(at, `is tagged json:"-"`, "remove the tag, or keep the field out of state")
		case !f.IsExported() && embedsStruct && indirect:
			w.refuse(at, "is an embedded pointer to an unexported struct, which decoding cannot set", "embed it by value, or export its type")
		case !f.IsExported() && !embedsStruct:
			w.refuse(at, "is unexported", "export it, or give the struct MarshalJSON and UnmarshalJSON")
		case embedsStruct && name == "" && slices.Contains(chain, target):
			w.refuse(at, "is embedded in itself, so its fields are hidden", "give it a name")
		case embedsStruct && name == "":
			members = append(members, w.members(append(slices.Clip(chain), target), at, addressable || indirect)...)
		default:
			members = append(members, &member{
				field: f, path: at, name: cmp.Or(name, f.Name), depth: len(chain), tagged: name != "",
				omitEmpty: has("omitempty"), omitZero: has("omitzero"), quoted: has("string"), addressable: addressable,
			})
		}
	}
	return members
}

// holdsData is false for padding and for markers such as noCopy, which have nothing to lose.
func holdsData(f reflect.StructField) bool { return f.Name != "_" && f.Type.Size() > 0 }

// invalidInName says whether r makes encoding/json ignore the name in a tag.
func invalidInName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
}
