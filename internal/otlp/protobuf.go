package otlp

import (
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

var protobufEncoding = encoding{
	contentType: "application/x-protobuf",
	open:        func(data []byte) cursor { return &protobufCursor{kind: protowire.BytesType, data: data} },
	exported: func(_ string, rejected int, message string) []byte {
		if rejected == 0 {
			return nil
		}
		return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), numberAndText(rejected, message))
	},
	status: numberAndText,
}

// numberAndText encodes a partial success or a google.rpc.Status, which have the same two fields.
func numberAndText(number int, text string) []byte {
	data := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(number))
	return protowire.AppendString(protowire.AppendTag(data, 2, protowire.BytesType), text)
}

type protobufCursor struct {
	fault
	kind   protowire.Type
	number uint64
	data   []byte
}

var errNotProtobuf = errors.New("it is cut short, or is not OTLP in protobuf")

func (c *protobufCursor) message(known []field, read func(field)) {
	for rest := c.raw(); len(rest) > 0 && c.first == nil; {
		number, kind, size := protowire.ConsumeTag(rest)
		if size > 0 {
			c.kind, rest = kind, rest[size:]
			size = c.consume(number, rest)
		}
		if size < 0 {
			c.fail(errNotProtobuf)
			return
		}
		rest = rest[size:]
		for _, f := range known {
			if f.number == int32(number) {
				read(f)
			}
		}
	}
}

// consume takes in a value without looking inside it.
func (c *protobufCursor) consume(number protowire.Number, data []byte) (size int) {
	switch c.kind {
	case protowire.VarintType:
		c.number, size = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		c.number, size = protowire.ConsumeFixed64(data)
	case protowire.BytesType:
		c.data, size = protowire.ConsumeBytes(data)
	default:
		size = protowire.ConsumeFieldValue(number, c.kind, data)
	}
	return size
}

func (c *protobufCursor) as(kind protowire.Type) *protobufCursor {
	if c.kind != kind {
		c.fail(errNotProtobuf)
		c.number, c.data = 0, nil
	}
	return c
}

func (c *protobufCursor) raw() []byte     { return c.as(protowire.BytesType).data }
func (c *protobufCursor) text() string    { return string(c.raw()) }
func (c *protobufCursor) bytes() []byte   { return c.raw() }
func (c *protobufCursor) id() []byte      { return c.raw() }
func (c *protobufCursor) boolean() bool   { return c.integer() != 0 }
func (c *protobufCursor) integer() int64  { return int64(c.as(protowire.VarintType).number) }
func (c *protobufCursor) nanos() uint64   { return c.as(protowire.Fixed64Type).number }
func (c *protobufCursor) double() float64 { return math.Float64frombits(c.nanos()) }
