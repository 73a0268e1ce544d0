package keyed

// AgendaKey returns the record key in the element of an agenda's entry.
func AgendaKey(element []byte) (key []byte, ok bool) {
	due, err := parseDue(element)
	return due.Key, err == nil
}
