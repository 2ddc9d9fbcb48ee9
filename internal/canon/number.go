package canon

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// exactDigits is how many decimal digits always survive a double.
const exactDigits = 15

func isDigit(c byte) bool { return c-'0' <= 9 }

func (p *parser) at(c byte) bool { return p.pos < len(p.src) && p.src[p.pos] == c }

// digits skips a run of digits, and fails on an empty one.
func (p *parser) digits() bool {
	i := p.pos
	for i < len(p.src) && isDigit(p.src[i]) {
		i++
	}
	if i == p.pos {
		return p.expected("a digit")
	}
	p.pos = i
	return true
}

func (p *parser) number() bool {
	start := p.pos
	if p.at('-') {
		p.pos++
	}
	first := p.pos
	if !p.digits() {
		return false
	}
	if p.src[first] == '0' && p.pos > first+1 {
		p.pos = first
		return p.fail("a number starts with a zero; put it in quotes to keep the zero")
	}
	point := p.pos
	if p.at('.') {
		if p.pos++; !p.digits() {
			return false
		}
	}
	end := p.pos
	if p.at('e') || p.at('E') {
		if p.pos++; p.at('+') || p.at('-') {
			p.pos++
		}
		if !p.digits() {
			return false
		}
	}

	// A short decimal is its own shortest form, once its trailing zeros are gone.
	if plain := p.src[first:end]; end == p.pos && len(plain) <= exactDigits && !bytes.HasPrefix(plain, []byte("0.000000")) {
		for end > point && (p.src[end-1] == '0' || end-1 == point) {
			end--
		}
		if end == first+1 && p.src[first] == '0' {
			start = first
		}
		p.out = append(p.out, p.src[start:end]...)
		return true
	}
	p.convert(p.src[start:p.pos], point == p.pos)
	return true
}

// convert writes a number by way of its nearest double.
func (p *parser) convert(literal []byte, integer bool) {
	f, err := strconv.ParseFloat(string(literal), 64)
	mark := len(p.out)
	p.out = appendFloat(p.out, f)
	switch {
	case integer && (err != nil || !bytes.Equal(significant(p.out[mark:]), significant(literal))):
		p.out = append(append(append(p.out[:mark], '"'), literal...), '"')
		p.noteQuoted()
	case err != nil:
		p.out = append(p.out[:mark], "null"...)
		p.noteFlaw(Range, "this number is beyond the range of a double; send it as a string")
	}
}

// significant returns the digits of a whole number that are not trailing zeros.
func significant(number []byte) []byte {
	mantissa, _, scientific := bytes.Cut(number, []byte("e"))
	if scientific {
		mantissa = bytes.Replace(mantissa, []byte("."), nil, 1)
	}
	return bytes.TrimRight(mantissa, "0")
}

// noteQuoted lists the current place. Pointers repeat their parents' names, so
// their total is bounded to keep a small input from making a huge list.
func (p *parser) noteQuoted() {
	if p.flaw != nil {
		return
	}
	pointer := p.pointer()
	if p.quotedSize += len(pointer); p.quotedSize > 4*len(p.src)+1<<16 {
		p.noteFlaw(Range, "there are too many integers beyond a double to list; send them as strings")
		return
	}
	p.quoted = append(p.quoted, pointer)
}

// appendFloat writes f as ECMAScript does, which has no negative zero.
func appendFloat(dst []byte, f float64) []byte {
	if f == 0 {
		f = 0
	}
	return jsontext.AppendFloat(dst, f, 64)
}
