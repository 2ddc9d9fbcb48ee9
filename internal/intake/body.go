// Package intake reads request bodies into typed requests. It is strict: what
// it does not understand it refuses, with the place, and never drops.
package intake

import (
	"bytes"
	"errors"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/refusal"
	"certd/internal/verify"
)

// Limits bound what a request may hold.
type Limits struct {
	RecordBytes int // one record
	BundleBytes int // a batch, a project or an upload to verify
	Steps       int // in a workflow, and lines in a batch
	SealDepth   int
	VerifyDepth int // also for a ready-made artifact
	NameBytes   int // an id or another searchable name
}

// DefaultLimits are the limits unless an operator changes them.
var DefaultLimits = Limits{
	RecordBytes: 16 << 20,
	BundleBytes: 128 << 20,
	Steps:       10_000,
	SealDepth:   200,
	VerifyDepth: verify.DefaultMaxDepth,
	NameBytes:   512,
}

// A Body is a request's JSON. Its faults gather as its members are read.
type Body struct {
	Limits
	doc     canon.Document
	refused *refusal.Error
}

// Read parses a body, and may write over it. An empty one counts as {}.
func (l Limits) Read(data []byte) (*Body, error) {
	if len(bytes.TrimLeft(data, " \t\r\n")) == 0 {
		data = []byte("{}")
	}
	// A ready-made record may lie in a bundle, in a package. Each use checks its own depth.
	doc, err := canon.Consume(data, max(l.SealDepth, l.VerifyDepth)+3)
	if err != nil {
		return nil, Unreadable(err)
	}
	return &Body{Limits: l, doc: doc}, nil
}

// Unreadable turns an error from reading JSON into a refusal.
func Unreadable(err error) error {
	fault, ok := errors.AsType[*canon.Error](err)
	switch {
	case !ok:
		return err
	case fault.Kind == canon.TooDeep:
		return refusal.TooDeep.New("%v", fault).At("")
	}
	return refusal.InvalidJSON.New("the body is unreadable as JSON: %v", fault).At("")
}

// Object parses a body that must be an object of plain members.
func (l Limits) Object(data []byte) (*Object, error) {
	body, err := l.Read(data)
	if err != nil {
		return nil, err
	}
	root := body.Root()
	root.RequireSealable()
	return root, nil
}

// Root returns the body's outermost value, which must be an object.
func (b *Body) Root() *Object { return b.object(b.data(), "") }

func (b *Body) data() cer.Data { return cer.Data{Value: b.doc.Value, Quoted: b.doc.Quoted} }

// maxPlaces is how many faults one refusal names.
const maxPlaces = 20

// refuse notes a fault. The one with the lowest status describes the request,
// since a misspelt member explains a missing one.
func (b *Body) refuse(e *refusal.Error) {
	switch old := b.refused; {
	case old == nil:
		b.refused = e
	case e.Status < old.Status:
		e.Places = append(e.Places, old.Places[:min(len(old.Places), maxPlaces-1)]...)
		b.refused = e
	case len(old.Places) < maxPlaces:
		old.Places = append(old.Places, e.Places...)
	}
}

// Err returns the refusal of the body, if any fault was found.
func (b *Body) Err() error {
	if b.refused == nil {
		return nil
	}
	return b.refused
}
