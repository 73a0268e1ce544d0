package main

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/caddis-go/caddis/admin"
)

// Whatever comes from Kafka may hold anything, so it reaches the terminal only through the functions of this file.

func isUnsafe(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError }

// escaped spells out the characters of a message that a terminal would act on.
func escaped(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if isUnsafe(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// shown returns text as it is, or in Go's quotes if it could be misread or a terminal would act on it.
func shown(text string) string {
	if text == "" || text == absent || text[0] == '"' || strings.HasPrefix(text, "0x") || strings.TrimSpace(text) != text ||
		strings.ContainsFunc(text, isUnsafe) {
		return strconv.Quote(text)
	}
	return text
}

// absent stands in a column that has nothing.
const absent = "-"

func shownOrAbsent(text string) string {
	if text == "" {
		return absent
	}
	return shown(text)
}

func shownDatum(d admin.Datum) string {
	value, ok := d.Decode()
	if text, isText := value.(string); isText {
		return shown(text) // quotes can hold broken UTF-8 too
	}
	switch raw, isJSON := value.(json.RawMessage); {
	case d.Codec == "":
		return absent
	case !ok:
		return "0x" + hex.EncodeToString(d.Bytes)
	case isJSON:
		var line bytes.Buffer
		_ = json.Compact(&line, raw) // it is valid
		return string(safeJSON(line.Bytes()))
	}
	return fmt.Sprint(value)
}

func shownTime(t time.Time) string {
	if t.IsZero() {
		return absent
	}
	return t.UTC().Format(timeFormat)
}

const timeFormat = "2006-01-02T15:04:05.000Z"

// safeJSON escapes what JSON allows in a string although a terminal would act on it. The meaning stays the same.
func safeJSON(text []byte) []byte {
	const del = 0x7f
	unsafe := func(r rune) bool { return r >= del && isUnsafe(r) }
	if !bytes.ContainsFunc(text, unsafe) {
		return text
	}
	var safe []byte
	for _, r := range string(text) {
		if !unsafe(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe
}

// print writes whole lines to the standard output.
func (c *cli) print(lines []byte) error {
	if _, err := c.bar.beside(c.out).Write(lines); err != nil {
		c.outputFailed = true
		return fmt.Errorf("writing the output: %w", err)
	}
	return nil
}

func newEncoder(to *bytes.Buffer) *json.Encoder {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder
}

// answer prints a result as JSON if that was asked for, and otherwise as describe lays it out.
func (c *cli) answer(result any, describe func(*page)) error {
	var p page
	if !c.json {
		describe(&p)
		return c.print(p.Bytes())
	}
	encoder := newEncoder(&p.Buffer)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(result); err != nil {
		return err
	}
	return c.print(safeJSON(p.Bytes()))
}

// A page is text for people.
type page struct{ bytes.Buffer }

func (p *page) line(format string, args ...any) {
	p.WriteString(escaped(fmt.Sprintf(format, args...)) + "\n")
}

// table adds one with a row for each item, unless there is none. The heading has tabs between its columns.
func table[T any](p *page, heading string, items []T, row func(T) []any) {
	if len(items) == 0 {
		return
	}
	if p.Len() > 0 {
		p.WriteByte('\n')
	}
	w := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, heading)
	for _, item := range items {
		var cells []string
		for _, cell := range row(item) {
			cells = append(cells, escaped(fmt.Sprint(cell)))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
}
