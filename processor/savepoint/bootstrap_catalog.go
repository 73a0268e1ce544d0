package savepoint

import (
	"encoding/json"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
)

func catalogValue(c keyed.Catalog) []byte {
	payload, _ := json.Marshal(c)
	return append([]byte{layout.Plain}, payload...)
}
