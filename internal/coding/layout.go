package coding

import "strings"

// numbered begins the layout of a key whose fields may come and go, since those that are not set take no bytes.
const numbered = "numbered"

// NumberedLayout returns the layout of such a key.
func NumberedLayout(root Place) string {
	parts := []string{numbered}
	for path, p := range root.all() {
		parts = append(parts, path+" "+p.Type)
	}
	return strings.Join(parts, "; ")
}

// SameLayout reports whether keys of two layouts have the same bytes, as far as that is known.
func SameLayout(a, b string) bool {
	if !strings.HasPrefix(a, numbered) || !strings.HasPrefix(b, numbered) {
		return a == b || a == "" || b == ""
	}
	others := typesIn(b)
	for path, t := range typesIn(a) {
		if other, shared := others[path]; shared && !Reads(t, other) && !Reads(other, t) {
			return false
		}
	}
	return true
}

func typesIn(layout string) map[string]string {
	types := map[string]string{}
	for _, part := range strings.Split(layout, "; ")[1:] {
		path, t, _ := strings.Cut(part, " ")
		types[path] = t
	}
	return types
}
