package docs_test

import (
	"context"
	"log/slog"

	"github.com/caddis-go/caddis/processor/savepoint"
)

var _, _ = createSavepoint, restoreSavepoint

func createSavepoint(ctx context.Context, brokers []string) (*savepoint.Info, error) {
	app := savepoint.App{Name: "shop", Brokers: brokers}
	info, err := savepoint.Create(ctx, app, "backups/monday", savepoint.CreateOptions{})
	return info, err
}

func restoreSavepoint(ctx context.Context, app savepoint.App) error {
	_, err := savepoint.Restore(ctx, app, "backups/monday", savepoint.RestoreOptions{
		Replace: true,
		Confirm: func(plan *savepoint.Plan) error {
			slog.Info("restoring", "steps", plan.Steps, "notes", plan.Notes)
			return nil
		},
	})
	return err
}
