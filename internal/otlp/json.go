package otlp

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"certd/internal/canon"
	"certd/internal/web"
)

var jsonEncoding = encoding{
	contentType: "application/json",
	open: func(data []byte) cursor {
		// Strings are decoded here and not by jsontext, which would mend a cut emoji.
		return &jsonCursor{source: data, decoder: jsontext.NewDecoder(bytes.NewBuffer(data), web.Lenient)}
	},
	exported: func(counter string, rejected int, message string) []byte {
		var w canon.Writer
		if w.BeginObject(""); rejected > 0 {
			w.BeginObject("partialSuccess")
			w.String(counter, strconv.Itoa(rejected))
			w.String("errorMessage", message)
			w.EndObject()
		}
		w.EndObject()
		return w.Bytes()
	},
	status: func(code int, message string) []byte {
		var w canon.Writer
		w.BeginObject("")
		w.Int("code", int64(code))
		w.String("message", message)
		w.EndObject()
		return w.Bytes()
	},
}

// A jsonCursor streams its source. What it skips, jsontext bounds at 10,000 levels.
type jsonCursor struct {
	fault
	source  []byte
	decoder *jsontext.Decoder
}

// more reports whether an open object or array goes on, and consumes its end if not.
func (c *jsonCursor) more(end jsontext.Kind) bool {
	if c.first != nil {
		return false
	}
	if c.decoder.PeekKind() != end {
		return true
	}
	c.token()
	return false
}

func (c *jsonCursor) token() jsontext.Kind {
	token, err := c.decoder.ReadToken()
	c.unreadable(err)
	return token.Kind()
}

// unreadable names the place alone, since jsontext's own words quote the content.
func (c *jsonCursor) unreadable(err error) {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		c.fail(fmt.Errorf("at byte %d it is not JSON, is cut short or is nested too deeply", syntax.ByteOffset))
	} else if err != nil {
		c.fail(errors.New("it is empty"))
	}
}

func (c *jsonCursor) message(known []field, read func(field)) {
	if c.token() != '{' {
		c.fail(errors.New("a message is not a JSON object"))
	}
	for c.more('}') {
		f, ok := find(known, c.scalar())
		switch kind := c.decoder.PeekKind(); {
		case !ok, kind == 'n' && f.name != "doubleValue":
			c.raw()
		case !f.repeated:
			read(f)
		case c.token() != '[':
			c.fail(errors.New(f.name + " is not an array"))
		default:
			for c.more(']') {
				read(f)
			}
		}
	}
	if c.decoder.StackDepth() == 0 && len(bytes.TrimSpace(c.source[c.decoder.InputOffset():])) > 0 {
		c.fail(errors.New("more text follows the JSON object; send one export in each request"))
	}
}

// find also knows the names as the .proto files spell them, which some exporters send.
func find(known []field, name []byte) (field, bool) {
	for _, f := range known {
		if f.name == string(name) {
			return f, true
		}
	}
	if bytes.IndexByte(name, '_') > 0 {
		joined := strings.ReplaceAll(string(name), "_", "")
		for _, f := range known {
			if strings.EqualFold(f.name, joined) {
				return f, true
			}
		}
	}
	return field{}, false
}

func (c *jsonCursor) raw() []byte {
	value, err := c.decoder.ReadValue()
	c.unreadable(err)
	end := int(c.decoder.InputOffset())
	return c.source[end-len(value) : end]
}

// scalar returns a string's content, or any other value as it is written.
func (c *jsonCursor) scalar() []byte {
	value := c.raw()
	switch {
	case len(value) == 0 || value[0] != '"':
		return value
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	doc, err := canon.Read(value, 0)
	if err != nil {
		c.fail(errors.New("a string is not UTF-8"))
	}
	return []byte(doc.Text())
}

func (c *jsonCursor) text() string {
	if c.decoder.PeekKind() != '"' {
		c.raw()
		c.fail(errors.New("a string field holds something else"))
	}
	return string(c.scalar())
}

// read takes a value by protobuf's rules for JSON. The fault is in our words, since the parser's would quote the value.
func (c *jsonCursor) read(into proto.Message, fault string) {
	if protojson.Unmarshal(c.raw(), into) != nil {
		c.fail(errors.New(fault))
	}
}

func (c *jsonCursor) bytes() []byte {
	var v wrapperspb.BytesValue
	c.read(&v, "a bytesValue is not base64")
	return v.Value
}

func (c *jsonCursor) id() []byte {
	data, err := hex.DecodeString(c.text())
	if err != nil {
		c.fail(errors.New("a trace or span id is not hex"))
	}
	return data
}

func (c *jsonCursor) boolean() bool {
	var v wrapperspb.BoolValue
	c.read(&v, "a boolValue is not true or false")
	return v.Value
}

func (c *jsonCursor) integer() int64 {
	var v wrapperspb.Int64Value
	c.read(&v, "an integer or an enum is not a whole number of 64 bits")
	return v.Value
}

func (c *jsonCursor) nanos() uint64 {
	var v wrapperspb.UInt64Value
	c.read(&v, "a time is not a whole number of nanoseconds")
	return v.Value
}

func (c *jsonCursor) double() float64 {
	if c.decoder.PeekKind() == 'n' { // as JavaScript writes NaN
		c.raw()
		return math.NaN()
	}
	var v wrapperspb.DoubleValue
	c.read(&v, "a doubleValue is not a number that a double can hold")
	return v.Value
}
