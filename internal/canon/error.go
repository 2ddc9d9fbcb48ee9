package canon

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// ErrorKind says why JSON was not accepted.
type ErrorKind string

// The first two kinds make JSON unreadable. The others keep it from being hashed.
const (
	Syntax    ErrorKind = "syntax"
	TooDeep   ErrorKind = "depth"
	Duplicate ErrorKind = "duplicate"
	Range     ErrorKind = "range"
	Inexact   ErrorKind = "inexact"
)

// An Error names a fault and its place. It never quotes a value, so it is safe to log.
type Error struct {
	Kind         ErrorKind
	Reason       string
	Pointer      string
	Line, Column int // from 1, and only when the JSON is unreadable
}

func (e *Error) Error() string {
	if e.Line > 0 {
		return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Reason)
	}
	return fmt.Sprintf("%s: %s", e.Pointer, e.Reason)
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// Pointer extends a JSON Pointer by a member's name.
func Pointer(parent, name string) string { return parent + "/" + pointerEscaper.Replace(name) }

// ItemPointer extends a JSON Pointer by a position in an array.
func ItemPointer(parent string, i int) string { return parent + "/" + strconv.Itoa(i) }

// pointer names the value that is being read.
func (p *parser) pointer() string {
	var b strings.Builder
	for _, step := range p.path {
		if step >= 0 {
			b.WriteString(ItemPointer("", int(step)))
		} else {
			b.WriteString(Pointer("", Name(p.name(p.open[^step])).String()))
		}
	}
	return b.String()
}

func (p *parser) noteFlaw(kind ErrorKind, reason string) {
	if p.flaw == nil {
		p.flaw = &Error{Kind: kind, Pointer: p.pointer(), Reason: reason}
	}
}

// fail stops the parse at the current position. It always returns false.
func (p *parser) fail(reason string) bool {
	p.err = errorAfter(p.src[:p.pos], reason)
	return false
}

// errorAfter places a syntax error at the end of the text that came before it.
func errorAfter(before []byte, reason string) *Error {
	return &Error{
		Kind:   Syntax,
		Reason: reason,
		Line:   1 + bytes.Count(before, []byte("\n")),
		Column: 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]),
	}
}

// expected fails with the likely cause of finding something else than want.
func (p *parser) expected(want string) bool {
	rest := p.src[p.pos:]
	atStart := len(p.out) == 0
	switch {
	case len(bytes.TrimSpace(p.src)) == 0:
		return p.fail("it is empty")
	case len(rest) == 0:
		return p.fail("it is cut short: expected " + want)
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(rest, []byte("Infinity")):
		return p.fail("JSON has no NaN or Infinity; send null or a string (in Python, json.dumps(…, allow_nan=False) finds them)")
	case atStart && rest[0] == '<':
		return p.fail("it is HTML or XML, not JSON; perhaps an error page was saved in its place")
	case rest[0] == '/':
		return p.fail("JSON has no comments: expected " + want)
	case !atStart && p.out[len(p.out)-1] == ',' && (rest[0] == '}' || rest[0] == ']'):
		return p.fail("JSON allows no comma before a closing bracket")
	}
	return p.fail("expected " + want)
}
