package coding

import (
	"iter"
	"slices"
	"strings"
)

// A Place is a value or a part of one, as a codec's type or schema has it.
type Place struct {
	Step    string         // from its parent: ".name" for a member, "[]" or "{}" for elements
	Aliases []string       // other steps whose data it reads
	Type    string         // as [Reads] compares them
	Self    any            // identifies its type, if that can occur again
	Closed  bool           // decoding discards the members that are not inside it
	Inside  func() []Place // may be nil
}

// fullPaths is how many paths are followed wherever they lead. Types that share types can have exponentially many, so beyond
// it the members of each type are listed only once.
const fullPaths = 500

// all yields p and the places in it by path, from the top down.
func (p Place) all() iter.Seq2[string, Place] {
	type visit struct {
		Place
		path   string
		within []any
	}
	return func(yield func(string, Place) bool) {
		queue, listed := []visit{{Place: p}}, map[any]bool{}
		for i := 0; i < len(queue) && yield(queue[i].path, queue[i].Place); i++ {
			v := queue[i]
			if v.Inside == nil || v.Self != nil && slices.Contains(v.within, v.Self) {
				continue
			}
			if listed[v.Self] && len(queue) >= fullPaths {
				continue
			}
			inside, within := v.Inside(), append(slices.Clip(v.within), v.Self)
			listed[v.Self] = v.Self != nil && len(inside) > 1
			for _, inner := range inside {
				queue = append(queue, visit{inner, v.path + inner.Step, within})
			}
		}
	}
}

// discards reports whether p is decoded without what lies at a path within it.
func (p Place) discards(path string) bool {
	if path == "" || p.Inside == nil {
		return false
	}
	discarded := p.Closed
	for _, inner := range p.Inside() {
		for _, step := range append([]string{inner.Step}, inner.Aliases...) {
			if rest, ok := CutPath(path, step); ok {
				if discarded = inner.discards(rest); !discarded {
					return false
				}
			}
		}
	}
	return discarded
}

// typeAt returns the type of what lies at a path within p, or false if nothing does.
func (p Place) typeAt(path string) (string, bool) {
	if path == "" || p.Inside == nil {
		return p.Type, path == ""
	}
	for _, inner := range p.Inside() {
		if rest, ok := CutPath(path, inner.Step); ok {
			if t, ok := inner.typeAt(rest); ok {
				return t, true
			}
		}
	}
	return "", false
}

// CutPath returns the rest of a path that leads to or through another.
func CutPath(path, outer string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, outer)
	return rest, ok && (rest == "" || strings.ContainsAny(rest[:1], ".[{"))
}

// Fields describe the values of a format whose fields may come and go. The zero value says nothing of them.
type Fields struct {
	// Types has the type of each place, by its path. They are stored beside state, so those of a Go type or schema must
	// never change.
	Types map[string]string `json:"types"`

	root    Place
	dropped []string
}

// FieldsOf returns the fields of the value that root describes.
func FieldsOf(root Place) Fields {
	types := map[string]string{}
	for path, p := range root.all() {
		if _, taken := types[path]; taken {
			p.Type = Custom
		}
		types[path] = p.Type
	}
	return Fields{Types: types, root: root}
}

// TypeAt returns the type at a path, also one that Types leaves out, or false if the values have nothing there.
func (f Fields) TypeAt(path string) (string, bool) {
	if t, listed := f.Types[path]; listed || f.Types == nil {
		return t, listed
	}
	return f.root.typeAt(path)
}

// Dropping returns f for a codec that is meant to discard some fields, named as by [FieldName].
func (f Fields) Dropping(names []string) Fields {
	f.dropped = slices.Concat(f.dropped, names)
	return f
}

// Loses reports whether reading a value and writing it back would lose what it has at a path, without being meant to.
func (f Fields) Loses(path string) bool {
	_, declared := f.Types[path] // which spares the walk
	return !declared && f.root.discards(path) && !slices.ContainsFunc(f.dropped, func(name string) bool {
		_, within := CutPath(strings.ToLower(FieldName(path)), strings.ToLower(name))
		return within
	})
}

// FieldName returns a path as users write it.
func FieldName(path string) string { return strings.TrimPrefix(path, ".") }
