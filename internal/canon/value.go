package canon

import (
	"bytes"
	"iter"
	"strconv"
)

// A Value is one canonical JSON value. The zero Value is absent, and asking
// an absent or mistyped Value for anything gives a zero result.
type Value struct {
	// Values are passed about a great deal, and at this size they stay in registers.
	raw     []byte
	members *[]entry // may be nil unless it is an object
}

// An entry locates `"name":value` within its object.
type entry struct {
	offsets
	members []entry
}

type offsets struct{ start, value, end int32 }

// Kind is a JSON type.
type Kind string

// The kinds read well after "must be" and "is".
const (
	Absent Kind = "missing"
	Null   Kind = "null"
	Bool   Kind = "a boolean"
	Number Kind = "a number"
	String Kind = "a string"
	Array  Kind = "an array"
	Object Kind = "an object"
)

// Text makes a string Value.
func Text(s string) Value { return Value{raw: AppendString(make([]byte, 0, len(s)+2), s)} }

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if len(v.raw) == 0 {
		return Absent
	}
	switch v.raw[0] {
	case '"':
		return String
	case '{':
		return Object
	case '[':
		return Array
	case 'n':
		return Null
	case 't', 'f':
		return Bool
	}
	return Number
}

// Exists reports whether v is present, even as null.
func (v Value) Exists() bool { return len(v.raw) > 0 }

// Bytes returns the canonical JSON of v, which must not be changed.
func (v Value) Bytes() []byte { return v.raw }

// inside returns a string's JSON without its quotes.
func (v Value) inside() []byte {
	if len(v.raw) == 0 || v.raw[0] != '"' {
		return nil
	}
	return v.raw[1 : len(v.raw)-1]
}

// Text returns the content of a string. A lone surrogate comes out as invalid
// UTF-8, which AppendString turns back into its escape.
func (v Value) Text() string { return decodeText(v.inside()) }

// HasText reports whether v is a string that is not empty.
func (v Value) HasText() bool { return len(v.inside()) > 0 }

// Is reports whether v is the string s, which must need no escapes.
func (v Value) Is(s string) bool {
	return len(v.raw) == len(s)+2 && v.raw[0] == '"' && string(v.inside()) == s
}

// HasPrefix reports whether v is a string that starts with s, which must need no escapes.
func (v Value) HasPrefix(s string) bool {
	text := v.inside()
	return text != nil && len(text) >= len(s) && string(text[:len(s)]) == s
}

// Equal reports whether v and w are the same JSON, or both absent.
func (v Value) Equal(w Value) bool { return bytes.Equal(v.raw, w.raw) }

// Int returns the value of a whole number.
func (v Value) Int() (int64, bool) {
	if v.Kind() != Number {
		return 0, false
	}
	n, err := strconv.ParseInt(string(v.raw), 10, 64)
	return n, err == nil
}

// True reports whether v is the boolean true.
func (v Value) True() bool { return string(v.raw) == "true" }

// A Name is a member's name as canonical JSON, without its quotes. Names that
// need no escapes can be compared as they are, with string(name).
type Name []byte

// String decodes the name.
func (n Name) String() string { return decodeText(n) }

// CompareNames gives the canonical order of two names.
func CompareNames(a, b Name) int { return compareNames(a, b) }

func (v Value) entries() []entry {
	if v.members == nil {
		return nil
	}
	return *v.members
}

func (v Value) child(e *entry) Value { return Value{v.raw[e.value:e.end:e.end], &e.members} }

// Len returns the number of members in an object.
func (v Value) Len() int { return len(v.entries()) }

// Get returns the member of an object whose name, which must need no escapes, is name.
func (v Value) Get(name string) Value {
	entries := v.entries()
	for i := range entries {
		if e := &entries[i]; int(e.value-e.start) == len(name)+3 && string(v.raw[e.start+1:e.value-2]) == name {
			return v.child(e)
		}
	}
	return Value{}
}

// Members yields the members of an object in canonical order.
func (v Value) Members() iter.Seq2[Name, Value] {
	return func(yield func(Name, Value) bool) {
		entries := v.entries()
		for i := range entries {
			if e := &entries[i]; !yield(v.raw[e.start+1:e.value-2], v.child(e)) {
				return
			}
		}
	}
}

// Items yields the items of an array. Each is indexed as it is reached.
func (v Value) Items() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		if v.Kind() != Array {
			return
		}
		for i, rest := 0, v.raw[1:]; len(rest) > 1; i++ {
			item := leading(rest)
			if !yield(i, item) {
				return
			}
			rest = rest[len(item.raw)+1:]
		}
	}
}

// leading indexes the value that canonical JSON starts with.
func leading(canonical []byte) Value {
	p := newParser(canonical, trustedDepth)
	defer p.release()
	members, _ := p.value(true)
	return Value{canonical[:p.pos:p.pos], p.keepIndex(members)}
}

// Texts returns the content of each item of an array.
func (v Value) Texts() []string {
	var texts []string
	for _, item := range v.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}
