package savepoint

import (
	"context"
	"errors"
)

func (r *restorer) planRescale(context.Context) error {
	if n := r.options.KeyGroups; n != 0 && n != len(r.positions) || len(r.options.Inputs) > 0 {
		return errors.New("a savepoint can be restored only with its own key groups and inputs")
	}
	return nil
}
