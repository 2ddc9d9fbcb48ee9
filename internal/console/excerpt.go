package console

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/canon"
	"certd/internal/prose"
	"certd/internal/web"
)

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
		e.Text, e.Whole, a.cut = prose.Cut(limit, e.Text), size, true
	}
	a.left -= len(e.Text)
	return e
}

// indent lays out canonical JSON, and stops once past limit, since indenting can make deep JSON many times as long.
func indent(canonical []byte, limit int) string {
	var out strings.Builder
	from, to := jsontext.NewDecoder(bytes.NewReader(canonical), web.Lenient), jsontext.NewEncoder(&out, web.Lenient, jsontext.WithIndent("  "))
	for out.Len() <= limit {
		if token, err := from.ReadToken(); err != nil || to.WriteToken(token) != nil {
			break
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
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
