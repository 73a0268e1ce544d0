package coding

import "errors"

type temporary struct{ error }

func (t temporary) Unwrap() error { return t.error }

// Temporary marks an error as one that may pass by itself, so that what failed is tried again. Nil stays nil.
func Temporary(err error) error {
	if err == nil {
		return nil
	}
	return temporary{err}
}

// IsTemporary reports whether err is or wraps a result of Temporary.
func IsTemporary(err error) bool {
	_, ok := errors.AsType[temporary](err)
	return ok
}
