package cache

import "slices"

// An undoLog holds what the changes since the last Keep have overwritten.
type undoLog struct {
	steps      []undoStep
	values     []byte
	dirty      int
	dirtyBytes int
}

type undoStep struct {
	was entry
	at  ref
}

func (u *undoLog) save(r ref, e *entry) {
	u.steps = append(u.steps, undoStep{})
	step := &u.steps[len(u.steps)-1] // filled in place: copying a literal stalls the processor
	step.at, step.was = r, *e
	u.values = append(u.values, e.room()[:e.valueLen]...)
}

// Keep makes all changes so far safe from Undo.
func (c *Cache) Keep() {
	u := &c.undo
	u.steps, u.values, u.dirty, u.dirtyBytes = u.steps[:0], u.values[:0], len(c.dirty), c.dirtyBytes
}

// UndoSize returns the bytes that Undo needs.
func (c *Cache) UndoSize() int { return len(c.undo.steps)*headerSize + len(c.undo.values) }

// Undo takes back every change since the last Keep.
func (c *Cache) Undo() {
	u := &c.undo
	for _, step := range slices.Backward(u.steps) {
		e := c.at(step.at)
		if e.flags&moved != 0 {
			place, successor := c.find(e.key(), c.hash(e.key()))
			successor.flags |= moved
			c.repoint(place, step.at)
		}
		step.was.size = e.size // it may have been extended
		*e = step.was
		rest := len(u.values) - int(e.valueLen)
		copy(e.room(), u.values[rest:])
		u.values = u.values[:rest]
	}
	c.dirty, c.dirtyBytes, c.last = c.dirty[:u.dirty], u.dirtyBytes, lookup{}
	c.order.indexed = min(c.order.indexed, len(c.dirty))
	for _, s := range c.order.cursors {
		s.forget()
	}
	c.Keep()
}
