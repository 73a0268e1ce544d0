package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/caddis-go/caddis/admin"
)

// writeEntry writes a line of five columns.
func writeEntry(to *bytes.Buffer, e admin.Entry) {
	for _, column := range [...]string{shown(e.Operator), shown(e.State), shownDatum(e.Key), placeOf(e)} {
		to.WriteString(column)
		to.WriteByte('\t')
	}
	to.WriteString(shownDatum(e.Value))
	to.WriteByte('\n')
}

// placeOf says which of its key's entries this is.
func placeOf(e admin.Entry) string {
	var parts []string
	if e.Key.Codec == "" {
		parts = append(parts, fmt.Sprint("key group ", e.KeyGroup))
	}
	switch {
	case e.MapKey.Codec != "":
		parts = append(parts, shownDatum(e.MapKey))
	case e.Index != nil:
		parts = append(parts, fmt.Sprint("#", *e.Index))
	case e.Time != nil:
		parts = append(parts, inFull(e.Time))
	}
	if e.Start != nil {
		parts = append(parts, inFull(e.Start)+"/"+inFull(e.End))
	}
	if e.Count > 0 {
		parts = append(parts, counted(e.Count, "record"))
	}
	return cmp.Or(strings.Join(parts, ", "), absent)
}

// inFull takes any year, which a time's own JSON does not.
func inFull(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.Format(timeFormat)
}

// A jsonEntry has each datum either decoded or in base64, under different names, so that neither can pass for the other.
type jsonEntry struct {
	Operator     string `json:"operator"`
	State        string `json:"state"`
	KeyGroup     int32  `json:"key_group"`
	Key          any    `json:"key,omitzero"`
	KeyBase64    []byte `json:"key_base64,omitzero"`
	MapKey       any    `json:"map_key,omitzero"`
	MapKeyBase64 []byte `json:"map_key_base64,omitzero"`
	Index        *int64 `json:"index,omitzero"`
	Time         string `json:"time,omitzero"`
	Start        string `json:"start,omitzero"`
	End          string `json:"end,omitzero"`
	Count        int64  `json:"count,omitzero"`
	Codec        string `json:"codec,omitzero"`
	Value        any    `json:"value,omitzero"`
	ValueBase64  []byte `json:"value_base64,omitzero"`
	LastUsed     string `json:"last_used,omitzero"`
}

func entryInJSON(e admin.Entry) *jsonEntry {
	j := &jsonEntry{
		Operator: e.Operator, State: e.State, KeyGroup: e.KeyGroup, Index: e.Index, Count: e.Count, Codec: e.Value.Codec,
		Time: inFull(e.Time), Start: inFull(e.Start), End: inFull(e.End), LastUsed: inFull(e.LastUsed),
	}
	j.Key, j.KeyBase64 = decodedOrRaw(e.Key)
	j.MapKey, j.MapKeyBase64 = decodedOrRaw(e.MapKey)
	j.Value, j.ValueBase64 = decodedOrRaw(e.Value)
	return j
}

func decodedOrRaw(d admin.Datum) (decoded any, raw []byte) {
	if value, ok := d.Decode(); ok {
		return value, nil
	}
	return nil, d.Bytes
}
