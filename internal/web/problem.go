package web

import (
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/notary"
	"certd/internal/refusal"
	"certd/internal/store"
	"certd/internal/translog"
)

// A Problem is an RFC 9457 description of an error.
type Problem struct {
	Type      string          `json:"type"`
	Title     string          `json:"title"`
	Status    int             `json:"status"`
	Code      string          `json:"code"`
	Detail    string          `json:"detail"`
	RequestID string          `json:"requestId"`
	Errors    []refusal.Place `json:"errors"`
	// Erasure is the package of the event that erased what was asked for.
	Erasure jsontext.Value `json:"erasure,omitzero"`
}

// Problem says what an error means to the caller. What is not the caller's to know stays in the log.
func (c *Call) Problem(err error) Problem {
	p := Problem{Type: "about:blank", RequestID: c.ID}
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	erased, isErased := errors.AsType[*notary.ErasedError](err)
	head, isHead := errors.AsType[*store.HeadError](err)
	switch {
	case isRefusal:
		p.Status, p.Code, p.Detail, p.Errors = refused.Status, refused.Code, refused.Detail, refused.Places
	case isErased:
		if p.Status, p.Code, p.Detail = http.StatusGone, "ERASED", erased.Error(); erased.Erasure != nil {
			p.Erasure = erased.Erasure.JSON()
		}
	case isHead:
		p.Status, p.Code, p.Detail = http.StatusServiceUnavailable, "LOG_UNTRUSTED", head.Error()
	case errors.Is(err, store.ErrBusy), errors.Is(err, store.ErrConflict):
		p.Status, p.Code, p.Detail = http.StatusServiceUnavailable, refusal.Overloaded.Code, "too many writes are waiting; try again"
	case errors.Is(err, store.ErrUnavailable):
		p.Status, p.Code = http.StatusServiceUnavailable, "SERVICE_UNAVAILABLE"
		p.Detail = "the database is unavailable; send the request again, with the same id if it was a write"
	case errors.Is(err, store.ErrTampered), errors.Is(err, translog.ErrDamaged):
		p.Status, p.Code, p.Detail = http.StatusInternalServerError, "STORAGE_DAMAGED", err.Error()+"; `certd audit` shows where"
	default:
		p.Status, p.Code, p.Detail = http.StatusInternalServerError, "INTERNAL_ERROR", "certd failed; its log has the cause under this requestId"
	}
	if p.Title = http.StatusText(p.Status); p.Status >= 500 && c.err == nil {
		c.err = err // one line of a batch, which is logged with the request
	}
	return p
}

// JSON returns the problem's JSON.
func (p Problem) JSON() []byte {
	data, err := json.Marshal(p, Lenient)
	if err != nil { // only a damaged erasure can fail
		p.Erasure = nil
		return p.JSON()
	}
	return data
}

// WriteProblem replies with a problem as it is.
func WriteProblem(c *Call, p Problem) { _ = c.Send(p.Status, "application/problem+json", p.JSON()) }
