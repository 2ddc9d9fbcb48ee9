package canon

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strings"
	"sync"
)

// DigestPrefix starts every written Digest.
const DigestPrefix = "sha256:"

// A Digest is a SHA-256 hash, written as "sha256:" and lower-case hex.
type Digest [sha256.Size]byte

// Sum hashes data.
func Sum(data []byte) Digest { return sha256.Sum256(data) }

// ParseDigest reads a Digest in exactly its written form.
func ParseDigest(s string) (d Digest, ok bool) {
	digits, ok := strings.CutPrefix(s, DigestPrefix)
	if !ok || len(digits) != 2*len(d) || strings.ContainsAny(digits, "ABCDEF") {
		return d, false
	}
	_, err := hex.Decode(d[:], []byte(digits))
	return d, err == nil
}

// Append writes d to dst.
func (d Digest) Append(dst []byte) []byte {
	return hex.AppendEncode(append(dst, DigestPrefix...), d[:])
}

func (d Digest) String() string { return string(d.Append(make([]byte, 0, 80))) }

// MarshalText writes d for JSON encoders.
func (d Digest) MarshalText() ([]byte, error) { return d.Append(nil), nil }

// Matches reports whether v is d in its written form.
func (d Digest) Matches(v Value) bool { return bytes.Equal(v.inside(), d.Append(make([]byte, 0, 80))) }

// A hasher is a reusable SHA-256 state with room to gather small writes.
type hasher struct {
	hash.Hash
	buf []byte
}

var hashers = sync.Pool{New: func() any { return &hasher{Hash: sha256.New()} }}

func (h *hasher) finish() Digest {
	h.Write(h.buf)
	d := Digest(h.Sum(h.buf[:0]))
	if h.Reset(); cap(h.buf) <= maxPooled {
		h.buf = h.buf[:0]
		hashers.Put(h)
	}
	return d
}

// SumText hashes the UTF-8 of a string's content. A lone surrogate counts as U+FFFD.
func (v Value) SumText() Digest {
	h := hashers.Get().(*hasher)
	h.buf = appendText(h.buf, v.inside(), false)
	return h.finish()
}

// A Field is a member for SumObject. Its name must need no escapes.
type Field struct {
	Name string
	JSON []byte // canonical; empty leaves the member out
}

// SumObject hashes the object that has these fields, which must be in
// canonical order, without building it.
func SumObject(fields ...Field) Digest {
	h := hashers.Get().(*hasher)
	h.buf = append(h.buf, '{')
	comma := ""
	for _, f := range fields {
		if len(f.JSON) == 0 {
			continue
		}
		h.buf = append(append(append(append(h.buf, comma...), '"'), f.Name...), '"', ':')
		comma = ","
		if len(f.JSON) <= 2048 {
			h.buf = append(h.buf, f.JSON...)
			continue
		}
		h.Write(h.buf)
		h.Write(f.JSON)
		h.buf = h.buf[:0]
	}
	h.buf = append(h.buf, '}')
	return h.finish()
}

// Pick returns the named members of v as fields.
func (v Value) Pick(names ...string) []Field {
	fields := make([]Field, len(names))
	for i, name := range names {
		fields[i] = Field{name, v.Get(name).raw}
	}
	return fields
}
