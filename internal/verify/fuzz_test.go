package verify_test

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"testing"

	"certd/internal/attest"
	"certd/internal/canon"
	"certd/internal/translog"
	"certd/internal/verify"
)

// eachChange yields the pointer of all that edited holds and original does not.
func eachChange(original, edited canon.Value, at string, yield func(pointer string)) {
	switch {
	case edited.Equal(original):
	case edited.Kind() == canon.Object && original.Kind() == canon.Object:
		for name, member := range edited.Members() {
			eachChange(original.Get(name.String()), member, canon.Pointer(at, name.String()), yield)
		}
	case edited.Kind() == canon.Array && original.Kind() == canon.Array:
		were := maps.Collect(original.Items())
		for i, item := range edited.Items() {
			eachChange(were[i], item, canon.ItemPointer(at, i), yield)
		}
	default:
		yield(at)
	}
}

// FuzzForgery requires that a signed package which passes differs from the true one only where its verdict says that it may.
func FuzzForgery(f *testing.F) {
	// A corpus needs the same signatures in every run.
	const seed = `"nWGxne/9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A="`
	n := node{must(attest.ParseKeyring([]byte(`{"format":"certd.keyring.v1","nodeId":"node","activeKid":"k1","keys":[{"kid":"k1","seed":` +
		seed + `,"createdAt":"` + when + `"}],"logSeed":` + seed + `,"secret":` + seed + `}`))), "acme"}
	v := with(n.verifier(), func(v *verify.Verifier) { v.Require = verify.Signed })
	ofRecord, ofProject := packages(n)
	for _, file := range []string{ofRecord, ofProject} {
		if got := judge(f, v, file); !got.OK {
			f.Fatal(got.Summary)
		}
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		got, err := v.File([]byte(file))
		if err != nil || !got.OK {
			return
		}
		original, edited := parse(ofRecord), parse(file)
		if edited.Get("projectBundle").Exists() {
			original = parse(ofProject)
		}
		eachChange(original, edited, "", func(pointer string) {
			// A proof may gain lines that no trusted key signed. The targets in translog cover it.
			if pointer != "/proof" && !slices.ContainsFunc(got.Unprotected, func(p string) bool { return strings.HasPrefix(pointer+"/", p+"/") }) {
				t.Errorf("an edit at %s passes as %q", pointer, outcome(got))
			}
		})
	})
}

// FuzzStamp overwrites part of a time stamp, which must then fail or give the same time. The place is
// two bytes, since the fuzzer moves a wider number only a little.
func FuzzStamp(f *testing.F) {
	roots, stamp := newAuthority()
	c := translog.Checkpoint{Origin: translog.Origin{NodeID: "node", Tenant: "acme"}}
	reply := must(base64.StdEncoding.DecodeString(parse(object(stamp(c.Body()))).Get("proofTimestamp").Text()))
	want := must(c.CheckStamp(reply, roots))
	f.Add(byte(0), byte(0), []byte{0x30})
	f.Add(byte(1), byte(0), []byte{0})
	f.Fuzz(func(t *testing.T, high, low byte, put []byte) {
		edited := slices.Clone(reply)
		copy(edited[(int(high)<<8|int(low))%len(edited):], put)
		if got, err := c.CheckStamp(edited, roots); err == nil && !got.Equal(want) {
			t.Errorf("%x passes for %v, not %v", edited, got, want)
		}
	})
}
