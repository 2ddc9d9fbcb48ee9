package otlp

import (
	"errors"
	"fmt"
)

// The collector's own decoders are not used: they mend what JSON or UTF-8
// cannot hold, and recurse without a limit. One reader serves both encodings instead.

// A field is one member of an OTLP message: its number in protobuf, and its name in JSON.
type field struct {
	number   int32
	name     string
	repeated bool
}

// A cursor stands at one value of a request. Each method consumes that value.
// After a fault they all return zero values, and message calls nothing.
type cursor interface {
	// message calls read, which must consume it, at each value of a known field. OTLP has a receiver skip the others.
	message(known []field, read func(field))
	// raw returns a message still encoded.
	raw() []byte
	// text returns a string's bytes, which may not be UTF-8.
	text() string
	bytes() []byte
	// id returns the bytes of a trace or span id.
	id() []byte
	boolean() bool
	integer() int64
	nanos() uint64
	double() float64

	fail(error)
	err() error
}

// fault keeps the first error of a cursor.
type fault struct{ first error }

func (f *fault) fail(err error) {
	if f.first == nil {
		f.first = err
	}
}

func (f *fault) err() error { return f.first }

// maxItems bounds each list that is held in memory: the spans of a request, the attributes of a span.
const maxItems = 100_000

var errTooMany = fmt.Errorf("a list has over %d items", maxItems)

// each reads a message, and refuses a field that comes twice, since one value would hide the other.
func each(c cursor, known []field, read func(name string)) {
	var seen uint32
	c.message(known, func(f field) {
		if seen&(1<<f.number) != 0 && !f.repeated {
			c.fail(errors.New(f.name + " is given twice"))
			return
		}
		seen |= 1 << f.number
		read(f.name)
	})
}
