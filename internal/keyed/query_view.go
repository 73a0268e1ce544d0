package keyed

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/caddis-go/caddis/internal/coding"
)

// A View reads a state for those who do not know its types.
type View struct {
	Key     Spelling
	Element Spelling // of a map's keys or a list's indexes
	Value   func(payload []byte) (any, error)
}

// ViewOf returns the view of a state, or nil if it is of a kind that cannot be queried.
func ViewOf(slot *Slot) *View {
	view, _ := slot.View.(*View)
	return view
}

// A Spelling turns encoded keys into text and back, without loss.
type Spelling struct {
	Parse  func(text string) ([]byte, error)
	Format func(encoded []byte) string
}

// EncodeKey encodes a key for a query.
func EncodeKey[K any](c *coding.Coder[K], key K) ([]byte, error) {
	encoded, err := c.Append(nil, key)
	if err == nil && encoded == nil {
		return nil, errors.New("null has no state")
	}
	return encoded, err
}

// Spell returns the spelling of keys. Strings and bytes are written as they are, or else quoted as in Go. Others are
// written as JSON, or else as 0x and their encoding in hexadecimal.
func Spell[K any](c *coding.Coder[K]) Spelling {
	t := reflect.TypeFor[K]()
	isText := t.Kind() == reflect.String || t == reflect.TypeFor[[]byte]()
	parse := func(text string) ([]byte, error) {
		var key K
		if isText {
			if unquoted, err := strconv.Unquote(text); err == nil && text[0] == '"' {
				text = unquoted
			}
			key, _ = reflect.TypeAssert[K](reflect.ValueOf(text).Convert(t))
		} else if digits, ok := strings.CutPrefix(text, "0x"); ok {
			encoded, err := hex.DecodeString(digits)
			return coding.NonNil(encoded), err
		} else if err := json.Unmarshal([]byte(text), &key); err != nil {
			return nil, err
		}
		return EncodeKey(c, key)
	}
	return Spelling{Parse: parse, Format: func(encoded []byte) string {
		key, err := c.Decode(encoded)
		if err == nil && isText {
			return spellText(reflect.ValueOf(key).Convert(reflect.TypeFor[string]()).String())
		}
		if text, marshalErr := json.Marshal(key); err == nil && marshalErr == nil {
			if again, err := parse(string(text)); err == nil && bytes.Equal(again, encoded) {
				return string(text)
			}
		}
		return "0x" + hex.EncodeToString(encoded)
	}}
}

func spellText(text string) string {
	if text == "" || text[0] == '"' || !utf8.ValidString(text) {
		return strconv.Quote(text)
	}
	return text
}
