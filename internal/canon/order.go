package canon

import (
	"cmp"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// A span is a range of parser.out, with the range of parser.orders that lies inside it.
type span struct {
	start, end           int32
	firstOrder, endOrder int32
}

// A member is `"name":value` in parser.out.
type member struct {
	span
	value   int32
	members run
}

// A run is a range of a slice.
type run struct{ first, count int32 }

// A reorder says that the object at span is to be written as moves.
type reorder struct {
	span
	moves run
}

func (p *parser) name(m member) []byte { return p.out[m.start+1 : m.value-2] }

func (p *parser) compare(a, b member) int { return compareNames(p.name(a), p.name(b)) }

// sort orders the members of the object that just closed, and notes the moves.
func (p *parser) sort(start int32, members []member) {
	p.orders = append(p.orders, reorder{
		span:  span{start: start, end: int32(len(p.out)), firstOrder: members[0].firstOrder},
		moves: run{first: int32(len(p.moves)), count: int32(len(members))},
	})
	// A sort must compare equal neighbours with each other, so it meets every repeat.
	slices.SortFunc(members, func(a, b member) int {
		order := p.compare(a, b)
		if order == 0 && a.start != b.start && p.flaw == nil {
			p.flaw = &Error{Kind: Duplicate, Pointer: Pointer(p.pointer(), Name(p.name(a)).String()),
				Reason: "this member appears twice, and readers would disagree on its value"}
		}
		return order
	})
	p.moves = slices.Grow(p.moves, len(members))
	for _, m := range members {
		p.moves = append(p.moves, m.span)
	}
}

// finish returns the canonical bytes, in memory of their own or, if they are many, in spare.
func (p *parser) finish(spare []byte) []byte {
	if len(p.orders) == 0 {
		if cap(p.out) > maxPooled {
			return p.out
		}
		return slices.Clone(p.out)
	}
	dst := spare[:min(len(spare), len(p.out))]
	if len(dst) < len(p.out) || len(dst) <= maxPooled {
		dst = make([]byte, len(p.out))
	}
	p.place(dst, span{end: int32(len(p.out)), endOrder: int32(len(p.orders))})
	return dst
}

// place copies s to the start of dst with its objects in order. It works from
// the right, where the last reorder is always an outermost one.
func (p *parser) place(dst []byte, s span) {
	end := s.end
	for i := s.endOrder; i > s.firstOrder; {
		object := p.orders[i-1]
		copy(dst[object.end-s.start:], p.out[object.end:end])
		at, separator := object.start-s.start, byte('{')
		for _, m := range p.moves[object.moves.first:][:object.moves.count] {
			dst[at], separator = separator, ','
			p.place(dst[at+1:], m)
			at += 1 + m.end - m.start
		}
		dst[at] = '}'
		end, i = object.start, object.firstOrder
	}
	copy(dst, p.out[s.start:end])
}

// compareNames orders two canonical names by UTF-16 code unit.
func compareNames(a, b []byte) int {
	for i := range min(len(a), len(b)) {
		x, y := a[i], b[i]
		// Bytes sort as code units do, except in escapes and from U+E000 up.
		if x == '\\' || y == '\\' || (x != y && x >= 0xEE && y >= 0xEE) {
			return compareDecoded(a[i:], b[i:])
		}
		if x != y {
			return int(x) - int(y)
		}
	}
	return len(a) - len(b)
}

// compareDecoded stops at the first difference, so that a long name is not read anew for each of its neighbours.
func compareDecoded(a, b []byte) int {
	x, y := units{rest: a}, units{rest: b}
	for {
		if u, v := x.next(), y.next(); u != v || u < 0 {
			return cmp.Compare(u, v)
		}
	}
}

// units reads a canonical name as UTF-16.
type units struct {
	rest []byte
	low  rune // the second half of a pair, if one is due
}

// next returns the next code unit, or -1 at the end.
func (u *units) next() rune {
	if low := u.low; low != 0 {
		u.low = 0
		return low
	}
	if len(u.rest) == 0 {
		return -1
	}
	r, size := utf8.DecodeRune(u.rest)
	if r == '\\' {
		r, size = unescape(u.rest)
	}
	u.rest = u.rest[size:]
	if r > 0xFFFF {
		r, u.low = utf16.EncodeRune(r)
	}
	return r
}
