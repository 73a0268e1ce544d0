package coding

import (
	"encoding/json"
	"maps"
	"net/netip"
	"reflect"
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
	want := Fields{
		"": "object", ".id": "uint64", ".title": "string", ".count": "quoted number", ".note": "string", ".at": "time", ".address": "text",
		".raw": "custom", ".data": "bytes", ".scores": "map by integers", ".scores{}": "float32", ".children": "array", ".children[]": "object",
	}
	if got := JSONFields(reflect.TypeFor[fieldsTree]()); !maps.Equal(got, want) {
		t.Errorf("the fields are %v", got)
	}
	const layout = ".ID number, .title string, .Count string, .At string, .Address string, .Raw custom, .Data string, .Scores object, " +
		".Children array, .Scores{} number, .Children[] object"
	if got := JSONLayout(reflect.TypeFor[fieldsTree]()); got != layout {
		t.Errorf("the layout is %s", got)
	}
}

func TestFieldsOfAHugeTypeAreBounded(t *testing.T) {
	huge := reflect.TypeFor[int]()
	for range 16 {
		huge = reflect.StructOf([]reflect.StructField{{Name: "A", Type: reflect.SliceOf(huge)}, {Name: "B", Type: reflect.SliceOf(huge)}})
	}
	if fields := JSONFields(huge); len(fields) > maxFields+2 || fields[".b[].a"] != "array" {
		t.Errorf("there are %d fields, and one near the top is %q", len(fields), fields[".b[].a"])
	}
}
