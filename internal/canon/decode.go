package canon

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// toUTF8 goes by a byte-order mark. Bytes without one pass through unchanged.
func toUTF8() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode returns a file's bytes as UTF-8.
func Decode(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(toUTF8(), file)
	return text, err
}

// Decoder is Decode for a stream.
func Decoder(r io.Reader) io.Reader { return transform.NewReader(r, toUTF8()) }
