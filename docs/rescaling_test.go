package docs_test

import (
	"context"

	"github.com/caddis-go/caddis/processor/savepoint"
)

var _ = func(ctx context.Context, app savepoint.App) error {
	_, err := savepoint.Restore(ctx, app, "before-3", savepoint.RestoreOptions{
		Replace:   true,
		KeyGroups: 3,
		Inputs:    map[string]string{"orders": "orders-v2"},
	})
	return err
}
