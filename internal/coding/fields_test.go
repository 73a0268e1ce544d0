package coding

import (
	"encoding/json"
	"maps"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

type fieldsBase struct{ ID uint }

type fieldsTree struct {
	fieldsBase
	Name     *string `json:"title"`
	Count    int     `json:",string"`
	Note     string  `json:",omitempty"`
	At       time.Time
	Address  netip.Addr
	Raw      json.RawMessage
	Data     []byte
	Scores   map[int]float32
	Children []fieldsTree
}

// These texts are in users' catalogs, so they must never change.
func TestStoredFieldsAndLayout(t *testing.T) {
	want := map[string]string{
		"": "object", ".id": "uint64", ".title": "string", ".count": "quoted number", ".note": "string", ".at": "time", ".address": "text",
		".raw": "custom", ".data": "bytes", ".scores": "map by integers", ".scores{}": "float32", ".children": "array", ".children[]": "object",
	}
	if got := JSONFields(reflect.TypeFor[fieldsTree]()).Types; !maps.Equal(got, want) {
		t.Errorf("the fields are %v", got)
	}
	const layout = ".ID number, .title string, .Count string, .Note string unless empty, .At string, .Address string, .Raw custom, " +
		".Data string, .Scores object, .Children array, .Scores{} number, .Children[] object"
	if got := JSONLayout(reflect.TypeFor[fieldsTree]()); got != layout {
		t.Errorf("the layout is %s", got)
	}
}

func TestFieldsOfAHugeTypeAreBounded(t *testing.T) {
	huge := reflect.TypeFor[int]()
	for range 16 {
		huge = reflect.StructOf([]reflect.StructField{{Name: "A", Type: reflect.SliceOf(huge)}, {Name: "B", Type: reflect.SliceOf(huge)}})
	}
	if fields := JSONFields(huge).Types; len(fields) > 3*fullPaths || fields[strings.Repeat(".a[]", 16)] != "int64" {
		t.Errorf("there are %d fields, and the deepest is %q", len(fields), fields[strings.Repeat(".a[]", 16)])
	}
}

func TestWhatADecodingLoses(t *testing.T) {
	fields := JSONFields(reflect.TypeFor[fieldsTree]()).Dropping([]string{"Old", "children[].older"})
	for path, lost := range map[string]bool{
		".title": false, ".titles": true, ".tit": true, ".raw.anything": false, ".scores{}": false,
		".children[].children[].id": false, ".children[].children[].gone": true,
		".old": false, ".old[].inner": false, ".older": true, ".children[].older": false,
	} {
		if fields.Loses(path) != lost {
			t.Errorf("%s is lost: %t", path, !lost)
		}
	}
	if !JSONFields(reflect.TypeFor[struct{}]()).Loses(".last") {
		t.Error("an empty struct keeps a field")
	}
}

func TestWhichEnumsAndMessagesReadEachOther(t *testing.T) {
	apart, joined := Message([][]string{{"1"}, {"2"}}), Message([][]string{{"1", "2"}})
	for _, c := range []struct {
		declared, stored string
		reads            bool
	}{
		{Enum([]string{"B", "C", "A"}), Enum([]string{"A", "B"}), true},
		{Enum([]string{"A", "C"}), Enum([]string{"A", "B"}), false},
		{apart, joined, true},
		{joined, apart, false},
		{Message([][]string{{"1", "3"}, {"2"}}), apart, true},
		{Message([][]string{{"1", "2", "3"}}), joined, true},
		{Message([][]string{{"1", "2", "3"}}), Message([][]string{{"1", "2"}, {"3"}}), false},
		{Message(nil), Enum(nil), false},
	} {
		if Reads(c.declared, c.stored) != c.reads {
			t.Errorf("%s reads %s: %t", c.declared, c.stored, !c.reads)
		}
	}
}
