package canon

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// unescaped maps the letter of each short escape to its character.
var unescaped = [256]byte{'"': '"', '\\': '\\', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escaped is the reverse of unescaped.
var escaped = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

const hexDigits = "0123456789abcdef"

// hexValue holds each hex digit's value, and -1 for any other byte. Python
// escapes all non-ASCII text, and branches on such digits cannot be predicted.
var hexValue = func() (values [256]rune) {
	for c := range values {
		values[c] = rune(strings.IndexRune(hexDigits, unicode.ToLower(rune(c))))
	}
	return values
}()

// plainUntil returns the place of the first quote, backslash or control
// character from i on, or len(s). It looks at eight bytes at a time.
func plainUntil(s []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(s); i += 8 {
		w := binary.LittleEndian.Uint64(s[i : i+8])
		// Flipping bit 1 puts the quote just above the control characters, so one subtraction finds both.
		if found := (((w ^ ones*2) - ones*0x21) | ((w ^ ones*'\\') - ones)) &^ w & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// text reads a string. What is already canonical is copied in long runs.
func (p *parser) text() bool {
	src, from := p.src, p.pos
	for i := from + 1; ; {
		i = plainUntil(src, i)
		switch {
		case i < len(src) && src[i] == '"':
			p.out = append(p.out, src[from:i+1]...)
			p.pos = i + 1
			return true
		case i+1 >= len(src):
			p.pos = len(src)
			return p.expected("the end of a string")
		case src[i] != '\\':
			p.pos = i
			return p.fail(`a string holds a raw control character; write a line break as \n`)
		case unescaped[src[i+1]] != 0:
			i += 2
		default:
			r, size := unescape(src[i:])
			if size == 0 {
				if p.pos = i; src[i+1] == 'u' && bytes.IndexByte(src[i:], '"') < 0 {
					p.pos = len(src)
					return p.expected("the end of a string")
				}
				return p.fail(`a string holds an invalid escape; write a backslash as \\`)
			}
			p.out = appendRune(append(p.out, src[from:i]...), r)
			i += size
			from = i
		}
	}
}

// unescape decodes the escape that s starts with, joining a surrogate pair.
// The size is 0 if it is not a valid one.
func unescape(s []byte) (r rune, size int) {
	if c := unescaped[s[1]]; c != 0 {
		return rune(c), 2
	}
	if s[1] == '/' {
		return '/', 2
	}
	if r = codeUnit(s); r < 0 {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		if pair := utf16.DecodeRune(r, codeUnit(s[6:])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

// codeUnit decodes a leading \uXXXX. The result is negative if there is none.
func codeUnit(s []byte) rune {
	if len(s) < 6 || s[0] != '\\' || s[1] != 'u' {
		return -1
	}
	return hexValue[s[2]]<<12 | hexValue[s[3]]<<8 | hexValue[s[4]]<<4 | hexValue[s[5]]
}

// appendRune writes one character of a string in its canonical spelling.
func appendRune(dst []byte, r rune) []byte {
	switch {
	case r < utf8.RuneSelf && escaped[r] != 0:
		return append(dst, '\\', escaped[r])
	case r < ' ' || utf16.IsSurrogate(r):
		return append(dst, '\\', 'u', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
	}
	return utf8.AppendRune(dst, r)
}

// AppendString writes s as a canonical string. It reverses Value.Text, lone
// surrogates included. Any other invalid UTF-8 becomes U+FFFD.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	from := 0
	for i := 0; i < len(s); {
		if c := s[i]; c >= ' ' && c < utf8.RuneSelf && escaped[c] == 0 {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if half := surrogate(s[i:]); half != 0 {
			r, size = half, 3
			// Two halves that have come together are one character to every reader.
			if pair := utf16.DecodeRune(half, surrogate(s[i+3:])); pair != utf8.RuneError {
				r, size = pair, 6
			}
		}
		dst = appendRune(append(dst, s[from:i]...), r)
		i += size
		from = i
	}
	return append(append(dst, s[from:]...), '"')
}

// surrogate decodes the three bytes that Value.Text gives a lone surrogate, or returns 0.
func surrogate(s string) rune {
	if len(s) < 3 || s[0] != 0xED || s[1]&0xE0 != 0xA0 || s[2]&0xC0 != 0x80 {
		return 0
	}
	return 0xD000 | rune(s[1]&0x3F)<<6 | rune(s[2]&0x3F)
}

// appendText decodes the inside of a canonical string. A lone surrogate gets
// the three bytes that UTF-8 would give it if keepLone is set, else U+FFFD.
func appendText(dst, s []byte, keepLone bool) []byte {
	for {
		i := bytes.IndexByte(s, '\\')
		if i < 0 {
			return append(dst, s...)
		}
		r, size := unescape(s[i:])
		dst = append(dst, s[:i]...)
		if keepLone && utf16.IsSurrogate(r) {
			dst = append(dst, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
		s = s[i+size:]
	}
}

func decodeText(s []byte) string {
	if bytes.IndexByte(s, '\\') < 0 {
		return string(s)
	}
	return string(appendText(make([]byte, 0, len(s)), s, true))
}

// HasLoneSurrogate reports whether canonical JSON holds half of a surrogate pair.
func HasLoneSurrogate(canonical []byte) bool {
	for s := canonical; ; {
		i := bytes.IndexByte(s, '\\')
		if i < 0 {
			return false
		}
		// Canonical form spells only control characters and lone surrogates with \u.
		if s[i+1] == 'u' && s[i+2] == 'd' {
			return true
		}
		s = s[i+2:]
	}
}

func firstInvalid(s []byte) int {
	for i := 0; ; {
		r, size := utf8.DecodeRune(s[i:])
		if r == utf8.RuneError && size <= 1 {
			return i
		}
		i += size
	}
}
