// Package places lists the types inside a schema, so that state whose field has changed its type is refused at start.
package places

import (
	"slices"

	"github.com/caddis-go/caddis/internal/coding"
)

// limit bounds what is stored of one schema. Of a larger one, the places nearest the top are listed.
const limit = 500

// A Place is a value or a part of one.
type Place struct {
	Step   string         // from its parent
	Type   string         // as [coding.Reads] compares them
	Name   string         // of its type, if that can contain itself
	Inside func() []Place // may be nil
}

// List returns the type of root and of all in it, by path.
func List(root Place) coding.Fields {
	type visit struct {
		Place
		path   string
		within []string
	}
	fields := coding.Fields{}
	for queue := []visit{{Place: root}}; len(queue) > 0 && len(fields) < limit; queue = queue[1:] {
		v := queue[0]
		fields[v.path] = v.Type
		if v.Inside == nil || v.Name != "" && slices.Contains(v.within, v.Name) {
			continue
		}
		within := append(slices.Clip(v.within), v.Name)
		for _, inner := range v.Inside() {
			queue = append(queue, visit{inner, v.path + inner.Step, within})
		}
	}
	return fields
}
