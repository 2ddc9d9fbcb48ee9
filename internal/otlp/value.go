package otlp

import (
	"encoding/base64"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"certd/internal/canon"
)

// A value is an OTLP value on its way to JSON. What JSON cannot hold as it is
// gets another type, and the record lists it under capture.stringified.
type value struct {
	// json is nil for a string, which is text: it may yet turn out to hold JSON of its own.
	json []byte
	text string
	// retyped points, from the value, at what was given another type.
	retyped []string
}

var (
	null  = value{json: []byte("null")}
	whole = []string{""}
)

func standIn(text string) value { return value{json: canon.AppendString(nil, text), retyped: whole} }

func bytesValue(data []byte) value {
	return standIn("base64:" + base64.StdEncoding.EncodeToString(data))
}

// isText reports whether JSON can hold s unchanged: it is UTF-8, or would be but for half of a surrogate pair.
func isText(s string) bool { return utf8.ValidString(s) || canon.Text(s).Text() == s }

func textValue(s string) value {
	if !isText(s) {
		return bytesValue([]byte(s))
	}
	return value{text: s}
}

func integerValue(n int64) value { return value{json: strconv.AppendInt(nil, n, 10)} }

func doubleValue(f float64) value {
	switch {
	case math.IsNaN(f):
		return standIn("NaN")
	case math.IsInf(f, 1):
		return standIn("Infinity")
	case math.IsInf(f, -1):
		return standIn("-Infinity")
	}
	// With an exponent, so that a large one is not taken for an exact integer.
	return value{json: strconv.AppendFloat(nil, f, 'e', -1, 64)}
}

func (v value) isNumber() bool {
	return len(v.json) > 0 && (v.json[0] == '-' || v.json[0]-'0' <= 9)
}

func (v value) appendTo(json []byte) []byte {
	if v.json == nil {
		return canon.AppendString(json, v.text)
	}
	return append(json, v.json...)
}

// A member is a named value: an attribute, or a part of what is sealed.
type member struct {
	key string
	value
}

// A reader turns the values of one span or log record into JSON.
type reader struct {
	cursor
	// levels is how much deeper values may nest. It is checked before each step down.
	levels int
	// room bounds the pointers in retyped, which repeat their parents' names.
	room int
	// optionalIDs is set for a log record, which OTLP has a receiver keep even if its ids are invalid.
	optionalIDs bool
}

var (
	errTooDeep     = errors.New("a value is nested too deeply")
	errManyRetyped = errors.New("there are too many values that JSON cannot hold to list them all")

	anyValueFields = []field{{1, "stringValue", false}, {2, "boolValue", false}, {3, "intValue", false}, {4, "doubleValue", false},
		{5, "arrayValue", false}, {6, "kvlistValue", false}, {7, "bytesValue", false}}
	listFields     = []field{{1, "values", true}}
	keyValueFields = []field{{1, "key", false}, {2, "value", false}}
)

func (r *reader) anyValue() value {
	if r.levels--; r.levels < 0 {
		r.fail(errTooDeep)
	}
	v, given := null, false
	each(r.cursor, anyValueFields, func(name string) {
		if given {
			r.fail(errors.New("a value has more than one type"))
		}
		switch given = true; name {
		case "stringValue":
			v = textValue(r.text())
		case "boolValue":
			v = value{json: strconv.AppendBool(nil, r.boolean())}
		case "intValue":
			v = integerValue(r.integer())
		case "doubleValue":
			v = doubleValue(r.double())
		case "bytesValue":
			v = bytesValue(r.bytes())
		case "arrayValue":
			var items array
			each(r.cursor, listFields, func(string) { r.add(&items, r.anyValue()) })
			v = items.close()
		case "kvlistValue":
			var members []member
			each(r.cursor, listFields, func(string) { members = r.keyValue(members) })
			v = r.object(r.distinct(members))
		}
	})
	r.levels++
	return v
}

// keyValue reads one more attribute.
func (r *reader) keyValue(members []member) []member {
	if len(members) == maxItems {
		r.fail(errTooMany)
	}
	m := member{value: null}
	each(r.cursor, keyValueFields, func(name string) {
		if name == "key" {
			m.key = r.text()
		} else {
			m.value = r.anyValue()
		}
	})
	if !isText(m.key) {
		m.key, m.retyped = "base64:"+base64.StdEncoding.EncodeToString([]byte(m.key)), withWhole(m.retyped)
	}
	return append(members, m)
}

func withWhole(retyped []string) []string {
	if slices.Contains(retyped, "") {
		return retyped
	}
	return slices.Concat(whole, retyped)
}

// distinct sorts members by key, and gives a key that comes more than once an array of its values.
func (r *reader) distinct(members []member) []member {
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	kept := members[:0]
	for i := 0; i < len(members); {
		m := members[i]
		if i++; i < len(members) && members[i].key == m.key {
			var all array
			for r.add(&all, m.value); i < len(members) && members[i].key == m.key; i++ {
				r.add(&all, members[i].value)
			}
			m.value = all.close()
			m.retyped = withWhole(m.retyped)
		}
		kept = append(kept, m)
	}
	return kept
}

func (r *reader) object(members []member) value {
	size := 2
	for _, m := range members {
		size += len(m.key) + len(m.json) + len(m.text) + len(m.text)/4 + 6
	}
	v := value{json: append(make([]byte, 0, size), '{')}
	for i, m := range members {
		if i > 0 {
			v.json = append(v.json, ',')
		}
		if v.json = m.appendTo(append(canon.AppendString(v.json, m.key), ':')); m.retyped != nil {
			r.point(&v, canon.Pointer("", m.key), m.retyped)
		}
	}
	v.json = append(v.json, '}')
	return v
}

// An array is written as its items are read.
type array struct {
	value
	length int
}

func (r *reader) add(a *array, item value) {
	separator := byte(',')
	if a.length == 0 {
		separator = '['
	}
	if a.json = item.appendTo(append(a.json, separator)); item.retyped != nil {
		r.point(&a.value, canon.ItemPointer("", a.length), item.retyped)
	}
	a.length++
}

func (a *array) close() value {
	if a.length == 0 {
		return value{json: []byte("[]")}
	}
	a.json = append(a.json, ']')
	return a.value
}

// point lists in parent what was retyped in its child at a pointer.
func (r *reader) point(parent *value, at string, retyped []string) {
	for _, rest := range retyped {
		if r.room -= len(at) + len(rest); r.room < 0 {
			r.fail(errManyRetyped)
			return
		}
		parent.retyped = append(parent.retyped, at+rest)
	}
}
