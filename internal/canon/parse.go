// Package canon turns strict JSON into its RFC 8785 canonical form.
//
// The input is read once and no tree of values is built. Tokens are written
// in the order they arrive. An object whose members are out of order leaves a
// note, and a final copy applies all the notes, so no byte moves more than
// once however deeply it is nested.
//
// Two things differ from RFC 8785, because evidence must not change silently.
// A lone surrogate escape is kept, as JavaScript keeps it, and an integer that
// a double cannot hold is never rounded.
package canon

import (
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"
)

// MaxSize is the largest input. Canonical numbers can be over four times as
// long as their source, and offsets are kept in 32 bits.
const MaxSize = 448 << 20

// maxPooled bounds the scratch space that an idle parser holds on to.
const maxPooled = 4 << 20

// A Document is readable JSON, with whatever keeps it from being hashed as it was written.
type Document struct {
	Value
	// Depth is the deepest nesting of objects and arrays.
	Depth int
	// Flaw is the first repeated name or number beyond a double.
	Flaw *Error
	// Quoted points at the integers that a double cannot hold, in sorted
	// order. Value has each as a string of its digits.
	Quoted []string
}

// Strict reports why a verifier must not hash the document, or nil.
func (d Document) Strict() *Error {
	if d.Flaw == nil && len(d.Quoted) > 0 {
		return &Error{Kind: Inexact, Pointer: d.Quoted[0],
			Reason: "this integer is too large for a double, so other digits would give the same hash"}
	}
	return d.Flaw
}

// Read canonicalizes src. It fails, with an *Error, only if src is not JSON or
// nests deeper than maxDepth. The result does not share memory with src.
func Read(src []byte, maxDepth int) (Document, error) { return read(src, maxDepth, nil) }

// Consume is Read for a caller that is done with src, which may be written
// over. That saves a copy of a large text whose members are out of order.
func Consume(src []byte, maxDepth int) (Document, error) { return read(src, maxDepth, src) }

func read(src []byte, maxDepth int, spare []byte) (Document, error) {
	if len(src) > MaxSize {
		return Document{}, &Error{Kind: Syntax, Line: 1, Column: 1, Reason: fmt.Sprintf("the text is over %d MiB", MaxSize>>20)}
	}
	p := newParser(src, maxDepth)
	defer p.release()
	p.out = slices.Grow(p.out, len(src)+16)

	root, ok := p.value(true)
	if ok {
		if p.skipSpace(); p.pos < len(src) {
			ok = p.fail("more text follows the JSON value")
		} else if !utf8.Valid(src) {
			p.pos = firstInvalid(src)
			ok = p.fail("the text is not valid UTF-8")
		}
	}
	if !ok {
		return Document{}, p.err
	}
	slices.Sort(p.quoted)
	v := Value{p.finish(spare), p.keepIndex(root)}
	return Document{Value: v, Depth: p.deepest, Flaw: p.flaw, Quoted: p.quoted}, nil
}

// trustedDepth is the nesting allowed in JSON that was checked on its way in.
const trustedDepth = 10_000

// Parse is Read for JSON that must hash as it was written, such as what certd
// stored or a key document.
func Parse(src []byte) (Value, error) {
	doc, err := Read(src, trustedDepth)
	if err != nil {
		return Value{}, err
	}
	if flaw := doc.Strict(); flaw != nil {
		return Value{}, flaw
	}
	return doc.Value, nil
}

type parser struct {
	src      []byte
	pos      int
	maxDepth int
	deepest  int
	err      *Error
	flaw     *Error
	quoted   []string
	// quotedSize is the total length of the pointers in quoted.
	quotedSize int

	scratch
}

// scratch is the memory that a parser reuses.
type scratch struct {
	out    []byte    // canonical tokens, in source order
	path   []int32   // for each open container: the item's position, or ^(its place in open)
	open   []member  // the members of the objects that are still open
	index  []draft   // the members of closed objects, for Value
	orders []reorder // closed objects that are out of order, inner ones first
	moves  []span    // the members of those objects, sorted
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func newParser(src []byte, maxDepth int) *parser {
	p := parsers.Get().(*parser)
	p.src, p.maxDepth = src, maxDepth
	return p
}

func (p *parser) release() {
	if cap(p.out) > maxPooled {
		return
	}
	*p = parser{scratch: scratch{p.out[:0], p.path[:0], p.open[:0], p.index[:0], p.orders[:0], p.moves[:0]}}
	parsers.Put(p)
}

// keepIndex returns the outermost object's members, in memory that no later parse will reuse.
func (p *parser) keepIndex(root run) *[]entry {
	if root.count == 0 {
		return nil
	}
	entries := make([]entry, len(p.index)+1)
	for i, d := range p.index {
		if entries[i].offsets = d.offsets; d.members.count > 0 {
			entries[i].members = entries[d.members.first:][:d.members.count]
		}
	}
	outermost := &entries[len(p.index)]
	outermost.members = entries[root.first:][:root.count]
	return &outermost.members
}

// A draft is an entry whose members are not linked yet.
type draft struct {
	offsets
	members run
}

func (p *parser) skipSpace() {
	for p.pos < len(p.src) {
		if c := p.src[p.pos]; c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r') {
			return
		}
		p.pos++
	}
}

// peek returns the next byte that is not white space, or 0 at the end.
func (p *parser) peek() byte {
	if p.skipSpace(); p.pos < len(p.src) {
		return p.src[p.pos]
	}
	return 0
}

// take copies one byte of punctuation.
func (p *parser) take(c byte) {
	p.out = append(p.out, c)
	p.pos++
}

// value reads one value. If indexed and the value is an object, it returns
// where the members stand in p.index.
func (p *parser) value(indexed bool) (run, bool) {
	switch c := p.peek(); {
	case c == '"':
		return run{}, p.text()
	case c == '{':
		return p.object(indexed)
	case c == '[':
		return run{}, p.array()
	case c == '-' || isDigit(c):
		return run{}, p.number()
	case c == 't':
		return run{}, p.literal("true")
	case c == 'f':
		return run{}, p.literal("false")
	default:
		return run{}, p.literal("null")
	}
}

func (p *parser) literal(word string) bool {
	end := p.pos + len(word)
	if end > len(p.src) || string(p.src[p.pos:end]) != word {
		if rest := p.src[p.pos:]; len(rest) < len(word) && string(rest) == word[:len(rest)] {
			p.pos = len(p.src)
		}
		return p.expected("a value")
	}
	p.out = append(p.out, word...)
	p.pos = end
	return true
}

// enter opens a container.
func (p *parser) enter(bracket byte) bool {
	if len(p.path) == p.maxDepth {
		p.fail("objects and arrays are nested too deeply")
		p.err.Kind = TooDeep
		return false
	}
	p.path = append(p.path, 0)
	p.deepest = max(p.deepest, len(p.path))
	p.take(bracket)
	return true
}

func (p *parser) array() bool {
	if !p.enter('[') {
		return false
	}
	level := len(p.path) - 1
	for more := p.peek() != ']'; more; {
		// Arrays hold the bulk of most content, so nothing in them is indexed.
		if _, ok := p.value(false); !ok {
			return false
		}
		switch p.peek() {
		case ',':
			p.take(',')
			p.path[level]++
		case ']':
			more = false
		default:
			return p.expected("',' or ']'")
		}
	}
	p.take(']')
	p.path = p.path[:level]
	return true
}

func (p *parser) object(indexed bool) (run, bool) {
	start, base, sorted := int32(len(p.out)), len(p.open), true
	if !p.enter('{') {
		return run{}, false
	}
	level := len(p.path) - 1
	for more := p.peek() != '}'; more; {
		if !p.member(level, indexed) {
			return run{}, false
		}
		if last := len(p.open) - 1; sorted && last > base {
			sorted = p.compare(p.open[last-1], p.open[last]) < 0
		}
		switch p.peek() {
		case ',':
			p.take(',')
		case '}':
			more = false
		default:
			return run{}, p.expected("',' or '}'")
		}
	}
	p.take('}')
	p.path = p.path[:level]

	members := p.open[base:]
	if !sorted {
		p.sort(start, members)
	}
	p.open = p.open[:base]
	if !indexed {
		return run{}, true
	}
	return p.addToIndex(members), true
}

// member reads `"name": value` onto p.open.
func (p *parser) member(level int, indexed bool) bool {
	if p.peek() != '"' {
		return p.expected("a member's name in double quotes")
	}
	m := member{span: span{start: int32(len(p.out)), firstOrder: int32(len(p.orders))}}
	if !p.text() {
		return false
	}
	if p.peek() != ':' {
		return p.expected("':'")
	}
	p.take(':')
	m.value = int32(len(p.out))
	at := len(p.open)
	p.open = append(p.open, m)
	p.path[level] = ^int32(at)

	members, ok := p.value(indexed)
	done := &p.open[at]
	done.members, done.end, done.endOrder = members, int32(len(p.out)), int32(len(p.orders))
	return ok
}

// addToIndex records sorted members by their offsets in the finished object.
func (p *parser) addToIndex(members []member) run {
	r := run{first: int32(len(p.index)), count: int32(len(members))}
	p.index = slices.Grow(p.index, len(members))
	at := int32(1)
	for _, m := range members {
		shift := at - m.start
		p.index = append(p.index, draft{offsets{at, m.value + shift, m.end + shift}, m.members})
		at = m.end + shift + 1
	}
	return r
}
