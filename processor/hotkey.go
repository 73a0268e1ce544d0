package processor

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/caddis-go/caddis/internal/coding"
)

// A HotKey is a key of an input or shuffle, with an estimate of its records a second.
type HotKey struct {
	Topic string  `json:"topic"`
	Key   string  `json:"key"`
	Rate  float64 `json:"rate"`
}

// keyText returns a function that spells an encoded key for people, whatever its bytes are.
func keyText[K any](keys *coding.Coder[K]) func([]byte) string {
	return func(data []byte) (text string) {
		defer func() {
			if recover() != nil || text == "" || !utf8.ValidString(text) {
				text = strconv.Quote(string(data))
			}
		}()
		if keys.Verbatim {
			return string(data)
		}
		if key, err := keys.Decode(data); err == nil {
			return fmt.Sprintf("%+v", key)
		}
		return ""
	}
}
