package avro

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/avro"
)

// An outline is all of a schema that decides what its bytes mean: Avro's Parsing Canonical Form, plus the logical
// types, which that leaves out. Its text is a schema too. It is stored, so it must never change for a given schema.
type outline struct {
	name   string // the full name, or the type if it has none
	text   string
	hasMap bool
}

func (o outline) fingerprint() []byte {
	sum := sha256.Sum256([]byte(o.text))
	return sum[:8]
}

func outlineOf(schema *avro.Schema) outline {
	root := schema.Root()
	w := outliner{defined: map[string]bool{}}
	w.node(root, "")
	return outline{cmp.Or(fullName(root), root.Type), w.String(), w.hasMap}
}

// outlineWithAliases returns the text of the outline with its fields' former names.
func outlineWithAliases(schema *avro.Schema) string {
	w := outliner{defined: map[string]bool{}, aliases: true}
	w.node(schema.Root(), "")
	return w.String()
}

// fullName is empty unless n defines a named type.
func fullName(n *avro.SchemaNode) string {
	switch {
	case !isRecord(n) && n.Type != "enum" && n.Type != "fixed":
		return ""
	case n.Namespace == "" || strings.Contains(n.Name, "."):
		return n.Name
	default:
		return n.Namespace + "." + n.Name
	}
}

func isRecord(n *avro.SchemaNode) bool { return n.Type == "record" || n.Type == "error" }

// splitName returns the namespace of a full name with its final dot, and the rest.
func splitName(full string) (space, short string) {
	end := strings.LastIndexByte(full, '.') + 1
	return full[:end], full[end:]
}

type outliner struct {
	strings.Builder
	defined map[string]bool
	hasMap  bool
	aliases bool // whether to write those of fields
}

// node writes n, which stands inside a namespace.
func (w *outliner) node(n *avro.SchemaNode, space string) {
	logical := logicalType(n)
	switch {
	case n.Type == "union":
		w.list(len(n.Branches), func(i int) { w.node(&n.Branches[i], space) })
		return
	case fullName(n) != "":
		w.definition(n, space)
	case n.Type == "array":
		w.WriteString(`{"type":"array","items":`)
		w.node(n.Items, space)
	case n.Type == "map":
		w.hasMap = true
		w.WriteString(`{"type":"map","values":`)
		w.node(n.Values, space)
	case logical != "":
		fmt.Fprintf(w, `{"type":%q`, n.Type)
	case w.defined[space+n.Type]:
		fmt.Fprintf(w, "%q", space+n.Type)
		return
	default:
		fmt.Fprintf(w, "%q", n.Type)
		return
	}
	if logical != "" {
		fmt.Fprintf(w, `,"logicalType":%q`, logical)
	}
	if logical == "decimal" {
		fmt.Fprintf(w, `,"precision":%d,"scale":%d`, n.Precision, n.Scale)
	}
	w.WriteString("}")
}

func (w *outliner) definition(n *avro.SchemaNode, outer string) {
	name := fullName(n)
	space, _ := splitName(name)
	w.defined[name] = true
	fmt.Fprintf(w, `{"name":%q,`, name)
	if space == "" && outer != "" {
		w.WriteString(`"namespace":"",`)
	}
	switch n.Type {
	case "enum":
		w.WriteString(`"type":"enum","symbols":`)
		w.list(len(n.Symbols), func(i int) { fmt.Fprintf(w, "%q", n.Symbols[i]) })
	case "fixed":
		fmt.Fprintf(w, `"type":"fixed","size":%d`, n.Size)
	default:
		w.WriteString(`"type":"record","fields":`)
		w.list(len(n.Fields), func(i int) {
			fmt.Fprintf(w, `{"name":%q,"type":`, n.Fields[i].Name)
			w.node(&n.Fields[i].Type, space)
			if aliases := n.Fields[i].Aliases; w.aliases && len(aliases) > 0 {
				list, _ := json.Marshal(aliases) // strings cannot fail
				fmt.Fprintf(w, `,"aliases":%s`, list)
			}
			w.WriteString("}")
		})
	}
}

func (w *outliner) list(length int, element func(i int)) {
	w.WriteString("[")
	for i := range length {
		if i > 0 {
			w.WriteString(",")
		}
		element(i)
	}
	w.WriteString("]")
}

// logicalType is empty for one that has no effect.
func logicalType(n *avro.SchemaNode) string {
	if !n.OkLogicalType() {
		return ""
	}
	return n.LogicalType
}
