package intake

import (
	"iter"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/refusal"
)

// items yields each item of an array with its pointer, up to the limit on steps.
func (b *Body) items(array cer.Data, at string) iter.Seq2[string, cer.Data] {
	return func(yield func(string, cer.Data) bool) {
		for i, v := range array.Items() {
			if i == b.Steps {
				b.refuse(refusal.TooMany.New("must have at most %d items", b.Steps).At(at))
				return
			}
			step := canon.ItemPointer("", i)
			if !yield(at+step, within(array, step, v)) {
				return
			}
		}
	}
}

// Objects yields each object in an array, and closes it afterwards.
func (o *Object) Objects(name string) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for at, d := range o.items(o.Typed(name, canon.Array), o.at+"/"+name) {
			item := o.object(d, at)
			if !yield(item) {
				return
			}
			_ = item.Close() // the body keeps the refusal
		}
	}
}

// Each calls read with each string of an array. read returns what is wrong with it, or "".
func (o *Object) Each(name string, read func(string) string) {
	for at, d := range o.items(o.Typed(name, canon.Array), o.at+"/"+name) {
		fault := mistyped(d, canon.String)
		if fault == "" && !d.HasText() {
			fault = "must not be empty"
		} else if fault == "" {
			fault = read(d.Text())
		}
		if fault != "" {
			o.refuse(refusal.Invalid.New("%s", fault).At(at))
		}
	}
}

// Names returns an array of names. It is nil only if the member is absent.
func (o *Object) Names(name string) []string {
	var names []string
	if o.Has(name) {
		names = []string{}
	}
	o.Each(name, func(s string) string {
		names = append(names, s)
		return o.CheckName(s)
	})
	return names
}

// Hashes returns an array of hashes.
func (o *Object) Hashes(name string) []canon.Digest {
	var hashes []canon.Digest
	o.Each(name, func(s string) string {
		hash, ok := canon.ParseDigest(s)
		if !ok {
			return HashHint
		}
		hashes = append(hashes, hash)
		return ""
	})
	return hashes
}
