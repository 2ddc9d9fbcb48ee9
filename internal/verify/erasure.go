package verify

import (
	"errors"
	"fmt"

	"certd/internal/canon"
)

// The events on the receipts of an erasure and of a log's restart. No caller can put one there.
const (
	ErasureEvent = "erasure"
	RestartEvent = "log.restarted"
)

// An Erasure is a node's signed word that it removed the content under some hashes.
type Erasure struct {
	Hashes      []string
	At          string
	Unprotected []string
}

// Erasure reads the package of an erasure event, if a trusted key signed it for this node and tenant.
func (v Verifier) Erasure(pkg canon.Value, nodeID, tenant string) (Erasure, error) {
	f := locate(pkg)
	if f.project {
		return Erasure{}, errors.New("it is a project, not an erasure")
	}
	v.Input, v.Output = canon.Value{}, canon.Value{}
	c := v.begin(f)
	c.run()
	verdict := c.finish()
	switch signer := verdict.Signer; {
	case !verdict.OK:
		return Erasure{}, errors.New(verdict.Errors[0])
	case signer == nil || signer.Event != ErasureEvent || signer.AttestedAt == "":
		return Erasure{}, errors.New("no node signed it as an erasure")
	case signer.NodeID != nodeID || signer.Tenant != tenant:
		return Erasure{}, fmt.Errorf("it is an erasure of %s/%s", signer.NodeID, signer.Tenant)
	}
	hashes := f.artifact.Get("snapshot").Get("output").Get("erased").Texts()
	return Erasure{Hashes: hashes, At: verdict.Signer.AttestedAt, Unprotected: verdict.Unprotected}, nil
}
