package canon

import "strconv"

// A Writer builds JSON. The result is canonical if the caller writes members
// in canonical order. A name must need no escapes, and "" stands for none: an
// item of an array, or the outermost value.
type Writer struct{ buf []byte }

// NewWriter returns a Writer with room for size bytes.
func NewWriter(size int) Writer { return Writer{buf: make([]byte, 0, size)} }

// Bytes returns what was written so far.
func (w *Writer) Bytes() []byte { return w.buf }

// Len returns the number of bytes written so far.
func (w *Writer) Len() int { return len(w.buf) }

// Value canonicalizes and indexes what was written, in whatever order. It
// panics if the caller left a bracket open or repeated a name.
func (w *Writer) Value() Value {
	v, err := Parse(w.buf)
	if err != nil {
		panic("canon: a Writer was misused: " + err.Error())
	}
	return v
}

func (w *Writer) next(name string) {
	if n := len(w.buf); n > 0 && w.buf[n-1] != '{' && w.buf[n-1] != '[' && w.buf[n-1] != ':' {
		w.buf = append(w.buf, ',')
	}
	if name != "" {
		w.buf = append(append(append(w.buf, '"'), name...), '"', ':')
	}
}

// Name writes a name of any kind. Its value follows under the name "".
func (w *Writer) Name(name Name) {
	w.next("")
	w.buf = append(append(append(w.buf, '"'), name...), '"', ':')
}

// NameOf returns s as a member's name.
func NameOf(s string) Name { return Text(s).inside() }

// BeginObject opens an object.
func (w *Writer) BeginObject(name string) { w.next(name); w.buf = append(w.buf, '{') }

// EndObject closes an object.
func (w *Writer) EndObject() { w.buf = append(w.buf, '}') }

// BeginArray opens an array.
func (w *Writer) BeginArray(name string) { w.next(name); w.buf = append(w.buf, '[') }

// EndArray closes an array.
func (w *Writer) EndArray() { w.buf = append(w.buf, ']') }

// Raw writes JSON as it is, or nothing if it is empty.
func (w *Writer) Raw(name string, json []byte) {
	if len(json) > 0 {
		w.next(name)
		w.buf = append(w.buf, json...)
	}
}

// Object writes an object of fields.
func (w *Writer) Object(name string, fields ...Field) {
	w.BeginObject(name)
	for _, f := range fields {
		w.Raw(f.Name, f.JSON)
	}
	w.EndObject()
}

// String writes a string.
func (w *Writer) String(name, s string) { w.next(name); w.buf = AppendString(w.buf, s) }

// Optional writes a string, or nothing if it is empty.
func (w *Writer) Optional(name, s string) {
	if s != "" {
		w.String(name, s)
	}
}

// Nullable writes a string, or null if it is empty.
func (w *Writer) Nullable(name, s string) {
	if s == "" {
		w.Raw(name, []byte("null"))
	} else {
		w.String(name, s)
	}
}

// Bool writes a boolean.
func (w *Writer) Bool(name string, b bool) { w.next(name); w.buf = strconv.AppendBool(w.buf, b) }

// Strings writes an array of strings, or nothing if it is empty.
func (w *Writer) Strings(name string, list []string) {
	if len(list) > 0 {
		w.BeginArray(name)
		for _, s := range list {
			w.String("", s)
		}
		w.EndArray()
	}
}

// Int writes a whole number, which a double must be able to hold.
func (w *Writer) Int(name string, n int64) { w.next(name); w.buf = strconv.AppendInt(w.buf, n, 10) }

// Digest writes a digest as a string.
func (w *Writer) Digest(name string, d Digest) {
	w.next(name)
	w.buf = append(d.Append(append(w.buf, '"')), '"')
}

// Replacing copies an object, which may be absent, with write standing in for the member name at its canonical place.
func (w *Writer) Replacing(object Value, name string, write func()) {
	w.BeginObject("")
	written := false
	for other, v := range object.Members() {
		order := CompareNames(other, Name(name))
		if order >= 0 && !written {
			write()
			written = true
		}
		if order != 0 {
			w.Name(other)
			w.Raw("", v.Bytes())
		}
	}
	if !written {
		write()
	}
	w.EndObject()
}

// With returns the JSON of an object with one member set, or removed if its JSON is empty.
func (v Value) With(name string, json []byte) []byte {
	var w Writer
	w.Replacing(v, name, func() { w.Raw(name, json) })
	return w.Bytes()
}
