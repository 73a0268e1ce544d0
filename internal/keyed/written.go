package keyed

// Written returns the current key's value as it was last written, even if it has expired since. It prolongs no TTL.
func (c *Cell[V]) Written(s *Scope) (v V, ok bool) {
	if c.Slot.TTL.Millis == 0 {
		return c.Load(s)
	}
	value := s.get(c.Slot, s.keyOf(c.Slot))
	if value == nil || s.err != nil {
		return v, false
	}
	payload, err := s.states[c.Slot.index].Payload(value)
	if err != nil {
		s.failRead(c.Slot, err)
	}
	return c.Decode(s, payload)
}
