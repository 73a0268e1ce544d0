// Package lifetime_test follows apps through rescaling, migration and the loss of their changelog on a real broker.
package lifetime_test

import (
	"testing"

	"github.com/caddis-go/caddis/integration/internal/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }
