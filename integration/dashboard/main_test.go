// Package dashboard_test looks at the monitor's page in headless Chromium, on an app that runs on a real broker.
//
// If SCREENSHOTS names a directory, the tests save what they see there.
package dashboard_test

import (
	"testing"

	"github.com/caddis-go/caddis/integration/internal/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

func check(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}
