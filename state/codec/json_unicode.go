package codec

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// The JSON library puts U+FFFD for what is not Unicode, and says nothing. That would alter values and merge keys. So each
// text gets a quick look, and one that is suspect is written anew to see whether it has gained that character.

var errNotUnicode = errors.New("a string is not valid UTF-8 and would be altered to U+FFFD; " +
	"keep binary data in a []byte, or mend the text with strings.ToValidUTF8")

// gainsReplacement reports whether v, which was decoded from text, has U+FFFD where text does not spell it out.
func (c *jsonCodec[T]) gainsReplacement(text []byte, v T) bool {
	again, err := c.write(nil, v)
	return err == nil && bytes.Count(again, []byte("\ufffd")) > bytes.Count(text, []byte("\ufffd"))
}

// mayHaveReplaced looks for the escape that the encoder writes for an invalid byte. A real U+FFFD it leaves unescaped.
func mayHaveReplaced(text []byte) bool {
	i := bytes.IndexByte(text, '\\')
	return i >= 0 && bytes.Contains(text[i:], []byte(`\ufffd`))
}

// isUnicode reports whether a JSON text is UTF-8, and escapes no half of a surrogate pair without the other.
func isUnicode(text []byte) bool {
	for rest := text; ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return utf8.Valid(text)
		}
		var r rune
		if r, rest = cutEscape(rest[i:]); utf16.IsSurrogate(r) {
			var low rune
			if low, rest = cutEscape(rest); utf16.DecodeRune(r, low) == utf8.RuneError {
				return false
			}
		}
	}
}

// cutEscape passes over the escape at the start of text, and returns its code if it has the form \uXXXX.
func cutEscape(text []byte) (code rune, rest []byte) {
	const size = len(`\uXXXX`)
	if len(text) < size || text[0] != '\\' || text[1] != 'u' {
		return 0, text[min(2, len(text)):]
	}
	n, _ := strconv.ParseUint(string(text[2:size]), 16, 16) // the decoder has checked the digits
	return rune(n), text[size:]
}
