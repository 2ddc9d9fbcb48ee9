// Package refusal is how any layer says that a request will not be carried
// out as it stands. A refusal stores nothing, and its text is for the caller.
package refusal

import (
	"fmt"
	"net/http"
)

// An Error is a refusal. Status is the HTTP status that describes it.
type Error struct {
	Status int
	Code   string
	Detail string
	Places []Place
}

// A Place is one fault, at a JSON Pointer into the request's body.
type Place struct {
	Pointer string `json:"pointer"`
	Detail  string `json:"detail"`
}

func (e *Error) Error() string { return e.Detail }

// At names the place of the fault, in the detail too.
func (e *Error) At(pointer string) *Error {
	e.Places = append(e.Places, Place{pointer, e.Detail})
	if pointer != "" {
		e.Detail = pointer + ": " + e.Detail
	}
	return e
}

// A Kind is one reason to refuse.
type Kind struct {
	Status int
	Code   string
}

// The kinds of refusal. A ready-made artifact that fails verification is
// refused with the verdict's own code.
var (
	InvalidJSON   = Kind{http.StatusBadRequest, "INVALID_JSON"}
	TooDeep       = Kind{http.StatusBadRequest, "NESTING_TOO_DEEP"}
	Ambiguous     = Kind{http.StatusBadRequest, "CANONICALIZATION_ERROR"}
	UnknownMember = Kind{http.StatusBadRequest, "UNKNOWN_MEMBER"}
	BadRequest    = Kind{http.StatusBadRequest, "BAD_REQUEST"}
	Unauthorized  = Kind{http.StatusUnauthorized, "UNAUTHORIZED"}
	Forbidden     = Kind{http.StatusForbidden, "FORBIDDEN"}
	NotFound      = Kind{http.StatusNotFound, "NOT_FOUND"}
	WrongMethod   = Kind{http.StatusMethodNotAllowed, "METHOD_NOT_ALLOWED"}
	Stalled       = Kind{http.StatusRequestTimeout, "REQUEST_TIMEOUT"}
	Mutation      = Kind{http.StatusConflict, "EXECUTION_MUTATION_DETECTED"}
	Finalized     = Kind{http.StatusConflict, "WORKFLOW_FINALIZED"}
	NameTaken     = Kind{http.StatusConflict, "NAME_TAKEN"}
	TooLarge      = Kind{http.StatusRequestEntityTooLarge, "TOO_LARGE"}
	BadEncoding   = Kind{http.StatusUnsupportedMediaType, "UNSUPPORTED_ENCODING"}
	Invalid       = Kind{http.StatusUnprocessableEntity, "VALIDATION_ERROR"}
	Unhashable    = Kind{http.StatusUnprocessableEntity, "CANONICALIZATION_ERROR"}
	TooMany       = Kind{http.StatusUnprocessableEntity, "TOO_MANY"}
	Overloaded    = Kind{http.StatusServiceUnavailable, "OVERLOADED"}
)

// New makes a refusal of this kind.
func (k Kind) New(format string, args ...any) *Error {
	return &Error{Status: k.Status, Code: k.Code, Detail: fmt.Sprintf(format, args...)}
}
