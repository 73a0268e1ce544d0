// Package savepoints saves and restores apps on real Kafka, and compares what they then compute with a model.
package savepoints

import (
	"flag"
	"log"
	"testing"

	"github.com/caddis-go/caddis/integration/internal/cluster"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so the number of cores is a poor default.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Fatal(err)
	}
	cluster.Main(m)
}
