package framed

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

// A requestError is a request that failed, with the likely cure.
type requestError struct {
	cause error
	text  string
	away  bool // waiting may be enough
}

func (e *requestError) Error() string { return e.text }
func (e *requestError) Unwrap() error { return e.cause }

func explain(err error) error {
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return &requestError{err, "the registry gave no usable answer: " + err.Error(), true}
	}
	// The body is quoted and cut short, since it may be any server's error page.
	e := &requestError{cause: err, text: fmt.Sprintf("%s %s: status %d, %.300q", response.Method, response.URL, response.StatusCode, response.Error())}
	switch status := response.StatusCode; {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		e.away = true
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		e.text += ": check the client's credentials and rights"
	case status == http.StatusConflict:
		e.text += ": change the schema, or the subject's compatibility level"
	case response.ErrorCode < 10000: // the registry's own codes have five digits
		e.text += ": check the registry's URL"
	}
	return e
}

func isAway(err error) bool {
	e, ok := errors.AsType[*requestError](err)
	return ok && e.away
}

// hasCode reports whether err is one of the registry's own answers, which a bare HTTP status is not.
func hasCode(err error, codes ...*sr.Error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && slices.Contains(codes, response.SchemaError())
}
