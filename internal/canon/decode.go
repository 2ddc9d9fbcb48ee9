package canon

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns a file's bytes as UTF-8, going by its byte-order mark if it
// has one. The result may share memory with file. Broken UTF-16 is an *Error,
// since mending it would change the evidence.
func Decode(file []byte) ([]byte, error) {
	if rest, ok := bytes.CutPrefix(file, []byte("\xFF\xFE")); ok {
		return fromUTF16(rest, binary.LittleEndian)
	}
	if rest, ok := bytes.CutPrefix(file, []byte("\xFE\xFF")); ok {
		return fromUTF16(rest, binary.BigEndian)
	}
	return bytes.TrimPrefix(file, []byte("\xEF\xBB\xBF")), nil
}

func fromUTF16(src []byte, order binary.ByteOrder) ([]byte, error) {
	text := make([]byte, 0, len(src)/2)
	for ; len(src) >= 2; src = src[2:] {
		r := rune(order.Uint16(src))
		if utf16.IsSurrogate(r) {
			if len(src) < 4 {
				break
			}
			src = src[2:]
			if r = utf16.DecodeRune(r, rune(order.Uint16(src))); r == utf8.RuneError {
				return nil, errorAfter(text, "the text is not valid UTF-16")
			}
		}
		text = utf8.AppendRune(text, r)
	}
	if len(src) > 0 {
		return nil, errorAfter(text, "it is cut short in the middle of a UTF-16 character")
	}
	return text, nil
}
