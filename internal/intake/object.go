package intake

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/refusal"
)

// An Object reads the members of one JSON object. A member that is null or ""
// counts as absent. A fault gives the zero value, and is reported by Close.
type Object struct {
	*Body
	value cer.Data
	at    string
	// known holds the names that were asked for and are there.
	known    []string
	knownBuf [12]string
}

func (b *Body) object(value cer.Data, at string) *Object {
	o := &Object{Body: b, value: value, at: at}
	o.known = o.knownBuf[:0]
	if value.Kind() != canon.Object {
		b.refuse(refusal.Invalid.New("must be an object, but is %s", value.Kind()).At(at))
	}
	return o
}

// Close refuses the members that nobody asked for, and returns the body's refusal so far.
func (o *Object) Close() error {
	if len(o.known) < o.value.Len() {
		listed := 0
		for name := range o.value.Members() {
			if text := name.String(); !slices.Contains(o.known, text) {
				o.refuse(refusal.UnknownMember.New("this member is not known here").At(canon.Pointer(o.at, text)))
				if listed++; listed == maxPlaces {
					break
				}
			}
		}
	}
	return o.Err()
}

// Fault refuses the named member.
func (o *Object) Fault(name, format string, args ...any) {
	o.refuse(refusal.Invalid.New(format, args...).At(o.at + "/" + name))
}

// RequireSealable refuses an object that is ambiguous, or nested too deeply to seal.
func (o *Object) RequireSealable() {
	if flaw := o.doc.Flaw; flaw != nil {
		pointer := flaw.Pointer
		if o.Peek("protocolVersion").Is(cer.Protocol131) {
			pointer = outsideContent(pointer)
		}
		o.refuse(refusal.Ambiguous.New("%s", flaw.Reason).At(pointer))
	}
	o.requireDepth(o.value.Value, o.at, o.SealDepth)
}

var contentPointer = regexp.MustCompile(`^(/\d+)?/(input|output|error)/`)

// outsideContent cuts a pointer short of the names inside confidential content.
func outsideContent(pointer string) string {
	if prefix := contentPointer.FindString(pointer); prefix != "" {
		return strings.TrimSuffix(prefix, "/")
	}
	return pointer
}

func (b *Body) requireDepth(v canon.Value, at string, most int) {
	if b.doc.Depth > most {
		if _, err := canon.Read(v.Bytes(), most); err != nil {
			b.refuse(refusal.TooDeep.New("objects and arrays are nested more than %d deep", most).At(at))
		}
	}
}

// Peek returns a member without counting it as known.
func (o *Object) Peek(name string) canon.Value { return o.value.Get(name) }

// Has reports whether a member is there, and is not null or "".
func (o *Object) Has(name string) bool { return given(o.Peek(name)) }

func given(v canon.Value) bool { return v.Exists() && v.Kind() != canon.Null && !v.Is("") }

// Require refuses each named member that is absent.
func (o *Object) Require(names ...string) {
	for _, name := range names {
		if !o.Has(name) && o.value.Kind() == canon.Object {
			o.Fault(name, "is required")
		}
	}
}

// Raw returns a member as it is, null and "" included.
func (o *Object) Raw(name string) cer.Data {
	v := o.value.Get(name)
	if !v.Exists() {
		return cer.Data{}
	}
	if !slices.Contains(o.known, name) {
		o.known = append(o.known, name)
	}
	if len(o.value.Quoted) == 0 {
		return cer.Data{Value: v}
	}
	return within(o.value, "/"+name, v)
}

// within returns v, which lies at pointer in parent, with its share of the quoted integers.
func within(parent cer.Data, pointer string, v canon.Value) cer.Data {
	child := cer.Data{Value: v}
	if _, found := slices.BinarySearch(parent.Quoted, pointer); found {
		child.Quoted = []string{""}
		return child
	}
	i, _ := slices.BinarySearch(parent.Quoted, pointer+"/")
	for ; i < len(parent.Quoted) && strings.HasPrefix(parent.Quoted[i], pointer+"/"); i++ {
		child.Quoted = append(child.Quoted, parent.Quoted[i][len(pointer):])
	}
	return child
}

func oversized(d cer.Data) bool { return len(d.Quoted) == 1 && d.Quoted[0] == "" }

// Any returns a member of any type.
func (o *Object) Any(name string) cer.Data {
	if d := o.Raw(name); given(d.Value) {
		return d
	}
	return cer.Data{}
}

// Typed returns a member that must be of one kind.
func (o *Object) Typed(name string, kind canon.Kind) cer.Data {
	d := o.Any(name)
	if !d.Exists() {
		return d
	}
	if fault := mistyped(d, kind); fault != "" {
		o.Fault(name, "%s", fault)
		return cer.Data{}
	}
	return d
}

func mistyped(d cer.Data, want canon.Kind) string {
	switch {
	case oversized(d):
		return fmt.Sprintf("must be %s, but is an integer too large for a double", want)
	case d.Kind() != want:
		return fmt.Sprintf("must be %s, but is %s", want, d.Kind())
	}
	return ""
}

// Text returns a string of any content.
func (o *Object) Text(name string) string { return o.Typed(name, canon.String).Text() }

// Bool returns a boolean.
func (o *Object) Bool(name string) bool { return o.Typed(name, canon.Bool).True() }

// Int returns a whole number, or fallback if it is absent.
func (o *Object) Int(name string, fallback int64) int64 {
	v := o.Typed(name, canon.Number)
	if !v.Exists() {
		return fallback
	}
	n, ok := v.Int()
	if !ok {
		o.Fault(name, "must be a whole number")
	}
	return n
}

// Name returns an id or another searchable name.
func (o *Object) Name(name string) string {
	s := o.Text(name)
	if fault := o.CheckName(s); fault != "" {
		o.Fault(name, "%s", fault)
		return ""
	}
	return s
}

// Timestamp returns a time as it was typed.
func (o *Object) Timestamp(name string) string {
	s := o.Text(name)
	if _, ok := ParseTime(s); s != "" && !ok {
		o.Fault(name, TimeHint)
		return ""
	}
	return s
}

// Time returns a time to the millisecond, or the zero time.
func (o *Object) Time(name string) time.Time {
	t, _ := ParseTime(o.Timestamp(name))
	return t.Truncate(time.Millisecond)
}

// Hash returns a hash, and whether one was given.
func (o *Object) Hash(name string) (canon.Digest, bool) {
	s := o.Text(name)
	hash, ok := canon.ParseDigest(s)
	if s != "" && !ok {
		o.Fault(name, HashHint)
	}
	return hash, s != ""
}

// OneOf returns a string that must be among choices, or "".
func (o *Object) OneOf(name string, choices ...string) string {
	s := o.Text(name)
	if s != "" && !slices.Contains(choices, s) {
		o.Fault(name, "must be one of %s", strings.Join(choices, ", "))
		return ""
	}
	return s
}

// Object returns a member that is an object, or nil if it is absent. The caller closes it.
func (o *Object) Object(name string) *Object {
	if d := o.Typed(name, canon.Object); d.Exists() {
		return o.object(d, o.at+"/"+name)
	}
	return nil
}
