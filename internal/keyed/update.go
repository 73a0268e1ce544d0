package keyed

import "github.com/caddis-go/caddis/internal/cache"

// UpdateElement passes an element of the current key's collection to change, and overwrites it with the result, without
// looking it up again. If it reports false the element is new, or change has used state, and the caller must put it.
func (c *Cell[V]) UpdateElement(s *Scope, element []byte, change func(V) V) (v V, stored bool) {
	elements := s.Collection(c.Slot)
	v, found := c.Decode(s, elements.Get(element))
	// Whatever replaces the key in the scratch uses the cache, unless it is too long for that.
	uses := s.cache.Uses()
	if v = change(v); !found || s.cache.Uses() != uses || len(s.key) > cache.MaxKeySize || s.err != nil {
		return v, false
	}
	s.put(c.Slot, s.key, c.Value(s, v))
	return v, true
}
