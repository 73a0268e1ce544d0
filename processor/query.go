package processor

import (
	"context"

	"github.com/caddis-go/caddis/internal/keyed"
)

type appLink = keyed.AppLink

func (a *App) ask(context.Context, *keyed.Slot, keyed.Query) (keyed.Answer, error) {
	return keyed.Answer{}, keyed.ErrUnavailable
}
