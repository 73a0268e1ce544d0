package monitor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
)

func (h *handler) serveQuery(w http.ResponseWriter, r *http.Request) {
	lookup, err := parseLookup(r.URL.RawQuery)
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	result, err := h.app.Lookup(r.Context(), lookup)
	if err != nil {
		writeError(w, statusCode(err), err.Error())
		return
	}
	writeJSON(w, http.StatusOK, result)
}

// parseLookup refuses what it does not know, since a misspelt "key" would otherwise ask for all keys.
func parseLookup(rawQuery string) (lookup processor.Lookup, err error) {
	parameters, err := url.ParseQuery(rawQuery)
	if err != nil {
		return lookup, fmt.Errorf("%w; percent-encode the parameters", err)
	}
	for name, values := range parameters {
		if len(values) > 1 {
			return lookup, fmt.Errorf("the parameter %q is given %d times; give it once", name, len(values))
		}
		switch value := values[0]; name {
		case "operator":
			lookup.Operator = value
		case "state":
			lookup.State = value
		case "key":
			lookup.Key = &value
		case "map_key":
			lookup.MapKey = &value
		case "from":
			lookup.From = &value
		case "to":
			lookup.To = &value
		case "limit":
			if lookup.Limit, err = strconv.Atoi(value); err != nil || lookup.Limit < 1 {
				return lookup, fmt.Errorf("a limit of %q is not a whole number above zero", value)
			}
		case "max_staleness":
			if lookup.MaxStaleness, err = time.ParseDuration(value); err != nil || lookup.MaxStaleness < 0 {
				return lookup, fmt.Errorf("a max_staleness of %q is not a duration such as 5s", value)
			}
		default:
			return lookup, fmt.Errorf("there is no parameter %q, but operator, state, key, map_key, from, to, limit and max_staleness", name)
		}
	}
	if lookup.Operator == "" || lookup.State == "" {
		return lookup, errors.New("say which state to read, as in query?operator=shop&state=revenue&key=shop-7")
	}
	return lookup, nil
}

func statusCode(err error) int {
	switch {
	case errors.Is(err, state.ErrNotQueryable), errors.Is(err, processor.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, state.ErrBadQuery):
		return http.StatusBadRequest
	case errors.Is(err, state.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
