package attest

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"

	"certd/internal/canon"
)

const twoKeys = `{"format":"certd.keyring.v1","nodeId":"node","activeKid":"k1","logSeed":"` + seed + `","secret":"` + seed + `","keys":[
	{"kid":"k0","seed":"` + seed + `","createdAt":"2026-01-01T00:00:00.000Z","revokedAt":"2026-06-01T00:00:00.000Z"},` + key1 + `]}`

// FuzzKeyring requires that a keyring which loads can be saved, signs under its own document, and can be rotated.
func FuzzKeyring(f *testing.F) {
	f.Add([]byte(fixed))
	f.Add([]byte("\uFEFF" + twoKeys))
	f.Fuzz(func(t *testing.T, file []byte) {
		k, err := ParseKeyring(file)
		if err != nil {
			return
		}
		for range 2 {
			again, err := ParseKeyring(must(k.Marshal()))
			if err != nil || !bytes.Equal(again.Document(), k.Document()) || !bytes.Equal(again.Fingerprint(), k.Fingerprint()) {
				t.Fatalf("%s does not read back as itself: %v", must(k.Marshal()), err)
			}
			signed := k.Attest(Claim{At: now})
			signer := ReadSigner(must(canon.Parse(signed.Receipt)))
			if key, known := again.Trusted()[signer.NodeID].Keys[signer.KeyID]; !known || key.Revoked || !key.Verify(signed.Receipt, Encode(signed.Signature)) {
				t.Fatalf("%s does not hold under %s", signed.Receipt, k.Document())
			}
			old := k.ActiveKID()
			must(0, k.Activate(k.Add(now)))
			must(0, k.Revoke(old, now))
		}
	})
}

// FuzzKeyDocument requires that a refused document adds nothing, and that no
// document replaces a trusted key, or lifts or postpones a revocation, in either order.
func FuzzKeyDocument(f *testing.F) {
	k := must(ParseKeyring([]byte(twoKeys)))
	own := k.Document()
	f.Add(own)
	for _, more := range []string{`"revoked":false`, `"status":"revoked"`, `"revokedAt":"2026-07-01T00:00:00+02:00"`} {
		f.Add(fmt.Appendf(nil, `{"nodeId":"node","keys":[{"kid":"k0","publicKeyJwk":{"x":%q},%s}]}`, public, more))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		before, after, reversed := k.Trusted(), k.Trusted(), KeySet{}
		err := after.Add(file)
		if taken := reversed.Add(file) == nil && reversed.Add(own) == nil; taken != (err == nil) {
			t.Fatalf("the order decides whether it is taken: %v", err)
		}
		if err != nil && !reflect.DeepEqual(after, before) {
			t.Fatalf("a refused document left %+v", after)
		} else if err != nil {
			return
		}
		signature := Encode(k.Sign(own))
		for _, set := range []KeySet{after, reversed} {
			for kid, was := range before["node"].Keys {
				is := set["node"].Keys[kid]
				if !is.Verify(own, signature) || !set["node"].LogKey.Equal(k.PublicLogKey()) || (was.Revoked && is.Vouches(was.RevokedAt)) {
					t.Fatalf("%s was %+v, and is %+v", kid, was, is)
				}
			}
			doc := must(canon.Parse(must(canon.Decode(file))))
			for _, v := range doc.Get("keys").Items() {
				revoked := v.Get("revoked").True() || v.Get("status").Is("revoked") || v.Get("revokedAt").HasText()
				if revoked && !set[doc.Get("nodeId").Text()].Keys[v.Get("kid").Text()].Revoked {
					t.Fatalf("%s is trusted", v.Bytes())
				}
			}
		}
	})
}
