package console

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"certd/internal/canon"
	"certd/internal/intake"
)

// cut returns at most limit bytes of s, in whole characters.
func cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

func clip(limit int, s string) string {
	if len(s) > limit {
		return cut(s, limit) + "…"
	}
	return s
}

// short bounds a name or a sentence, which in a file made elsewhere can be of any length.
func short(s string) string { return clip(600, s) }

// brief bounds a name in a list, which links to the whole.
func brief(s string) string { return clip(64, s) }

func shortHash(hash any) string {
	return cut(strings.TrimPrefix(fmt.Sprint(hash), canon.DigestPrefix), 12)
}

// sentence turns a message into a sentence, unless it starts with a member's name.
func sentence(s string) string {
	first, _, _ := strings.Cut(s, " ")
	if s != "" && !strings.ContainsFunc(first, func(r rune) bool { return !unicode.IsLower(r) || r > unicode.MaxASCII }) && first != "certd" {
		s = strings.ToUpper(s[:1]) + s[1:]
	}
	return strings.TrimSuffix(s, ".") + "."
}

// number groups the digits of a count.
func number(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// when writes a time, or the text of one, for people. Text that is no time stays as it is.
func when(value any) string {
	t, ok := value.(time.Time)
	if text, isText := value.(string); isText {
		if t, ok = intake.ParseTime(text); !ok {
			return short(text)
		}
	}
	if !ok || t.IsZero() {
		return ""
	}
	return t.UTC().Format("2 Jan 2006, 15:04:05 UTC")
}

func span(d time.Duration) string {
	switch size := d.Abs(); {
	case size < time.Second:
		return strconv.FormatInt(d.Milliseconds(), 10) + " ms"
	case size < time.Minute:
		return strconv.FormatFloat(d.Seconds(), 'f', 1, 64) + " s"
	case size < time.Hour:
		return strconv.FormatFloat(d.Minutes(), 'f', 1, 64) + " min"
	case size < 48*time.Hour:
		return strconv.FormatFloat(d.Hours(), 'f', 1, 64) + " h"
	}
	return strconv.FormatFloat(d.Hours()/24, 'f', 1, 64) + " days"
}

// plain is a string's content, and the JSON of anything else.
func plain(v canon.Value) string {
	if v.Kind() == canon.String {
		return v.Text()
	}
	return string(v.Bytes())
}

// An excerpt is stored content, or the start of it.
type excerpt struct {
	Text string
	JSON bool
	// Whole is the content's size in bytes, if it was cut.
	Whole int
}

// An allowance is how much more stored content a page may show.
type allowance struct {
	left int
	// cut is set once anything was cut short.
	cut bool
}

const (
	pageAllowance = 256 << 10
	mostExcerpt   = 24 << 10
	leastExcerpt  = 200
)

func newAllowance() *allowance { return &allowance{left: pageAllowance} }

// excerpt returns nil for a value that is absent.
func (a *allowance) excerpt(v canon.Value) *excerpt {
	if !v.Exists() {
		return nil
	}
	limit := min(max(a.left, leastExcerpt), mostExcerpt)
	e := &excerpt{JSON: v.Kind() != canon.String}
	size := len(v.Bytes())
	if e.JSON {
		e.Text = indent(v.Bytes(), limit)
	} else {
		e.Text = v.Text()
		size = len(e.Text)
	}
	if len(e.Text) > limit {
		e.Text, e.Whole, a.cut = cut(e.Text, limit), size, true
	}
	a.left -= len(e.Text)
	return e
}

// indent lays out canonical JSON, and stops once past limit, so that a huge value costs no more than a small one.
func indent(canonical []byte, limit int) string {
	var out strings.Builder
	var depth int
	var quoted, escaped bool
	newline := func() { out.WriteString("\n" + strings.Repeat("  ", depth)) }
	for i := 0; i < len(canonical) && out.Len() <= limit; i++ {
		b := canonical[i]
		if !quoted && (b == '}' || b == ']') {
			if depth--; canonical[i-1] != '{' && canonical[i-1] != '[' {
				newline()
			}
		}
		out.WriteByte(b)
		switch {
		case escaped:
			escaped = false
		case b == '"':
			quoted = !quoted
		case quoted:
			escaped = b == '\\'
		case b == ':':
			out.WriteByte(' ')
		case b == ',':
			newline()
		case b == '{' || b == '[':
			if depth++; canonical[i+1] != '}' && canonical[i+1] != ']' {
				newline()
			}
		}
	}
	return out.String()
}

// unwrap returns the object or array that a string holds as JSON text, and any other value as it is.
func unwrap(v canon.Value) canon.Value {
	if v.HasPrefix("[") || v.HasPrefix("{") {
		const depth = 64
		// Text with a repeated member or an oversized number would not read the same once parsed.
		if doc, err := canon.Read([]byte(v.Text()), depth); err == nil && doc.Strict() == nil {
			return doc.Value
		}
	}
	return v
}

// A few is the first items of a list, and how many were left out.
type few[T any] struct {
	Items []T
	More  int
}

func firstOf[T any](items []T, most int) few[T] {
	shown := min(len(items), most)
	return few[T]{items[:shown], len(items) - shown}
}

// firstItems describes the first items of an array.
func firstItems[T any](array canon.Value, most int, describe func(canon.Value) T) (list few[T]) {
	for i, item := range array.Items() {
		if i < most {
			list.Items = append(list.Items, describe(item))
		} else {
			list.More++
		}
	}
	return list
}

// A fact is one row of a list of names and values.
type fact struct {
	Name, Value, URL string
	// Code marks an identifier, which can be copied.
	Code bool
	// Missing marks a value that the record holds only as a stand-in, and that is not shown.
	Missing bool
}

type facts []fact

// add leaves out a fact without a value.
func (fs *facts) add(f fact) {
	if f.Value != "" || f.Missing {
		*fs = append(*fs, f)
	}
}

func (fs *facts) text(name, value string) { fs.add(fact{Name: name, Value: value}) }
func (fs *facts) code(name, value string) { fs.add(fact{Name: name, Value: value, Code: true}) }
