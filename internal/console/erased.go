package console

import (
	"certd/internal/attest"
	"certd/internal/canon"
)

// describeErasure says what the package of an erasure event says. There is none for a workflow.
func describeErasure(pkg []byte) (fs facts) {
	v, _ := canon.Parse(pkg) // without one there are no facts
	signer, event := attest.ReadSigner(v.Get("receipt")), v.Get("cer").Get("snapshot").Get("output")
	fs.text("Erased at", when(signer.AttestedAt))
	fs.text("Requested by key", signer.Principal)
	fs.text("Reason", event.Get("reason").Text())
	if hash, ok := canon.ParseDigest(v.Get("certificateHash").Text()); ok {
		fs.add(fact{Name: "Signed erasure", Value: shortHash(hash), URL: home + "records/" + hash.String()})
	}
	return fs
}
