package coding

import (
	"slices"
	"strconv"
	"strings"
)

// readers lists, for a type, the others that read all of its values as they were meant.
var readers = map[string][]string{
	"int8":    {"int16", "int32", "int64", "float32", "float64", "number"},
	"int16":   {"int32", "int64", "float32", "float64", "number"},
	"int32":   {"int64", "float64", "number"},
	"int64":   {"number"},
	"uint8":   {"uint16", "uint32", "uint64", "int16", "int32", "int64", "float32", "float64", "number"},
	"uint16":  {"uint32", "uint64", "int32", "int64", "float32", "float64", "number"},
	"uint32":  {"uint64", "int64", "float64", "number"},
	"uint64":  {"number"},
	"float32": {"float64", "number"},
	"float64": {"number"},
	"string":  {"text"},
	"text":    {"string"},
	"time":    {"string", "text"},

	"map by integers": {"map"},
	"sint32":          {"sint64"}, // of Protobuf
}

// Custom is the type of a place that is trusted to read what is stored, such as one with a marshaler of its own.
const Custom = "custom"

// arrayOf and a length make the type of a Go array, which decoding cuts longer values down to.
const arrayOf = "array of "

// Enum returns the type of an enum with these symbols.
func Enum(symbols []string) string { return listed("enum", slices.Sorted(slices.Values(symbols))) }

// Message returns the type of a Protobuf message. Each group has the numbers of fields of which only one can be set.
func Message(groups [][]string) string {
	var items []string
	for _, group := range groups {
		items = append(items, strings.Join(group, " or "))
	}
	return listed("message", items)
}

func listed(kind string, items []string) string { return kind + " {" + strings.Join(items, ", ") + "}" }

// cutItems is the reverse of listed.
func cutItems(t string) (kind string, items []string) {
	kind, list, _ := strings.Cut(strings.TrimSuffix(t, "}"), " {")
	if list == "" {
		return kind, nil
	}
	return kind, strings.Split(list, ", ")
}

// Reads reports whether a place of the declared type reads all that one of the stored type can hold.
func Reads(declared, stored string) bool {
	if declared == stored || declared == Custom || stored == Custom {
		return true
	}
	declared, has := cutItems(declared)
	stored, had := cutItems(stored)
	switch length, fixed := arrayLength(stored); {
	case fixed:
		room, _ := arrayLength(declared)
		return declared == "array" || room > length
	case declared != stored:
		return slices.Contains(readers[stored], declared)
	case stored == "enum":
		return !slices.ContainsFunc(had, func(symbol string) bool { return !slices.Contains(has, symbol) })
	default:
		return !joinsGroups(has, had)
	}
}

func arrayLength(kind string) (length int, fixed bool) {
	digits, fixed := strings.CutPrefix(kind, arrayOf)
	length, err := strconv.Atoi(digits)
	return length, fixed && err == nil
}

// joinsGroups reports whether two fields of a message that could both be set now exclude each other.
func joinsGroups(declared, stored []string) bool {
	groupOf := map[string]string{}
	for _, group := range stored {
		for field := range strings.SplitSeq(group, " or ") {
			groupOf[field] = group
		}
	}
	return slices.ContainsFunc(declared, func(group string) bool {
		from := map[string]bool{}
		for field := range strings.SplitSeq(group, " or ") {
			if was, ok := groupOf[field]; ok {
				from[was] = true
			}
		}
		return len(from) > 1
	})
}
