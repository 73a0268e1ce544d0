package admin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
)

// A view reads the entries of one state. docs/formats.md says what the built-in operators put around users' values.
type view struct {
	keyed.Listing
	kind   string
	unwrap func(e *Entry, r *kbin.Reader) // reads what precedes the value in a payload
	slice  int64                          // milliseconds in a tumbling window, or in a slice of sliding ones
	codecs map[byte]string                // by version
}

var windowShape = regexp.MustCompile(` in (?:windows of (\d+) ms every (\d+) ms|sessions|count windows)$`)

// viewsOf leaves out dropped states, and those that are only the bookkeeping of timers and shuffles.
func viewsOf(catalog keyed.Catalog) (views []*view) {
	states := slices.DeleteFunc(slices.Clone(catalog.States), func(l keyed.Listing) bool { return l.Dropped })
	for _, state := range states {
		sibling := func(name string) keyed.Listing {
			i := slices.IndexFunc(states, func(l keyed.Listing) bool { return l.Operator == state.Operator && l.Name == name })
			if i < 0 {
				return keyed.Listing{}
			}
			return states[i]
		}
		timer, isDue := strings.CutSuffix(state.Name, "/due")
		ofShuffle := state.Kind == "buffer" || strings.HasPrefix(state.Value, "watermarks for ")
		if !ofShuffle && (!isDue || sibling(timer).Value != "span") {
			views = append(views, newView(state, sibling))
		}
	}
	return views
}

func newView(state keyed.Listing, sibling func(name string) keyed.Listing) *view {
	v := &view{Listing: state, kind: state.Kind, codecs: map[byte]string{}}
	windows := sibling("windows").Value
	shape, asOf := windowShape.FindStringSubmatch(windows), sibling("coming").IsAgenda() && sibling("waiting").IsAgenda()
	switch due := sibling(state.Name + "/due"); {
	case state.Value == "span" && due.IsAgenda():
		v.kind = strings.Replace(due.Kind, "agenda", "timer", 1)
		v.unwrap = func(e *Entry, r *kbin.Reader) {
			readSpan(e, r)
			e.Time, e.Start, e.End, e.Value = e.End, nil, nil, Datum{}
		}
	case shape != nil:
		v.viewAsWindows(shape)
	case state.MapKey == "moment":
		v.unwrap = func(_ *Entry, r *kbin.Reader) { r.Varlong() } // whether a join has matched it
	case asOf && state.Name == "row":
		v.unwrap = func(e *Entry, r *kbin.Reader) { e.Time = instant(r.Varlong()) }
	case asOf && state.Name == "coming":
		v.unwrap = readOptional
	}
	return v
}

func (v *view) viewAsWindows(shape []string) {
	switch {
	case v.Name == "windows" && shape[0] == " in count windows":
		v.kind, v.unwrap = "count windows", func(e *Entry, r *kbin.Reader) { e.Count = r.Varlong(); readSpan(e, r) }
	case (v.Name == "windows" || v.Name == "earlier") && shape[0] == " in sessions":
		v.kind, v.unwrap = "sessions", readSpan
	case v.Name == "windows":
		size, _ := strconv.ParseInt(shape[1], 10, 64)
		slide, _ := strconv.ParseInt(shape[2], 10, 64)
		for slide > 0 {
			size, slide = slide, size%slide
		}
		if v.kind, v.slice = "slices of sliding windows", size; v.IsAgenda() {
			v.kind = "tumbling windows"
		}
	case v.Name == "head":
		v.unwrap = func(e *Entry, r *kbin.Reader) { readSpan(e, r); readOptional(e, r) }
	case v.Name == "spent":
		v.unwrap = func(e *Entry, r *kbin.Reader) { readSpan(e, r); e.Value = Datum{} }
	}
}

func instant(millis int64) *time.Time { return new(time.UnixMilli(millis).UTC()) }

func readSpan(e *Entry, r *kbin.Reader) {
	start := r.Varlong()
	e.Start, e.End = instant(start), instant(start+r.Varlong())
}

func readOptional(e *Entry, r *kbin.Reader) {
	if len(r.Src) == 0 {
		e.Value = Datum{}
	} else {
		r.Int8()
	}
}

var errMalformed = errors.New("malformed entry")

// entry makes one of a value or a live element. It shares no memory with them.
func (v *view) entry(keyGroup int32, key layout.Key, value []byte) (Entry, error) {
	e := Entry{Operator: v.Operator, State: v.Name, KeyGroup: keyGroup}
	if v.Key != "" {
		e.Key = Datum{v.Key, append([]byte{}, key.Key...)}
	}
	payload, err := layout.Payload(value)
	if err == nil && key.IsElement {
		err = v.place(&e, key.Element)
	}
	if err == nil {
		e.Value.Codec = v.codecOf(value)
		r := kbin.Reader{Src: payload}
		if v.unwrap != nil {
			v.unwrap(&e, &r)
		}
		if err = r.Complete(); e.Value.Codec != "" {
			e.Value.Bytes = append([]byte{}, r.Src...)
		}
	}
	if err != nil {
		return Entry{}, fmt.Errorf("%v, key group %d, key %.200q: %w", v.Identity(), keyGroup, key.Key, err)
	}
	for _, format := range []byte{layout.WallStamped, layout.EventStamped} {
		if millis, ok := layout.Stamp(value, format); ok {
			e.LastUsed = instant(millis)
		}
	}
	return e, nil
}

// codecOf returns the name of the user's codec that wrote a value. During a migration they differ.
func (v *view) codecOf(value []byte) string {
	version := layout.Version(value)
	if v.codecs[version] == "" {
		name, ok := v.CodecOf(value)
		if v.codecs[version] = windowShape.ReplaceAllString(name, ""); !ok {
			v.codecs[version] = "unknown"
		}
	}
	return v.codecs[version]
}

// place says where in its collection an element lies.
func (v *view) place(e *Entry, element []byte) error {
	timed := v.IsAgenda() || v.MapKey == "time" || v.MapKey == "moment"
	switch {
	case v.MapKey != "" && !timed:
		e.MapKey = Datum{v.MapKey, append([]byte{}, element...)}
		return nil
	case len(element) < layout.TimeSize:
		return errMalformed
	case !timed:
		e.Index = new(int64(binary.BigEndian.Uint64(element)))
		return nil
	}
	switch millis := layout.Time(element); {
	case v.slice > 0 && v.IsAgenda():
		e.Start, e.End = instant(millis+1-v.slice), instant(millis+1)
	case v.slice > 0:
		e.Start, e.End = instant(millis), instant(millis+v.slice)
	case v.kind != "sessions":
		e.Time = instant(millis)
	}
	if v.IsAgenda() {
		key, ok := keyed.AgendaKey(element)
		if e.Key.Bytes = append([]byte{}, key...); !ok {
			return errMalformed
		}
	}
	return nil
}

// mayBeOf reports whether an entry could belong to a record key. Without the catalog, an agenda cannot be told from the
// collection of the empty key.
func mayBeOf(k layout.Key, key []byte) bool {
	return bytes.Equal(k.Key, key) || k.IsElement && len(k.Key) == 0 && bytes.HasSuffix(k.Element, key)
}
