package notary

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/store"
)

// tampered says what is wrong with a stored entry.
func tampered(e *store.Entry, fault string) error {
	return fmt.Errorf("entry %d %s: %w", e.Index, fault, store.ErrTampered)
}

// parseBody reads a stored record or manifest without checking it.
func parseBody(e *store.Entry) (canon.Value, error) {
	if e.Body == nil && e.ErasedBy != nil {
		return canon.Value{}, &ErasedError{}
	}
	v, err := canon.Parse(e.Body)
	if err != nil {
		return v, tampered(e, "is unreadable")
	}
	return v, nil
}

// checkedRecord reads a stored record, and requires that it is the one that its hash names.
func checkedRecord(e *store.Entry) (canon.Value, error) {
	v, err := parseBody(e)
	if err == nil && (len(cer.Check(v).Findings) > 0 || !e.Hash.Matches(v.Get("certificateHash"))) {
		err = tampered(e, "does not match its hash")
	}
	return v, err
}

// checkedReceipt reads a stored receipt, and requires that this node signed it for this tenant and entry.
func (n *Notary) checkedReceipt(tenant string, e *store.Entry) (canon.Value, error) {
	receipt, _ := canon.Parse(e.Receipt) // a damaged receipt fails below
	signer := attest.ReadSigner(receipt)
	key, known := n.trust.Keys[n.keyring.NodeID()].Keys[signer.KeyID]
	if !known || signer.Tenant != tenant || !key.Verify(e.Receipt, attest.Encode(e.Signature)) ||
		(!e.Hash.Matches(receipt.Get("certificateHash")) && !e.Hash.Matches(receipt.Get("projectHash"))) {
		return receipt, tampered(e, "has no valid receipt")
	}
	return receipt, nil
}

func isProject(e *store.Entry) bool {
	receipt, _ := canon.Parse(e.Receipt) // a damaged receipt is no project's
	return receipt.Get("projectHash").Exists()
}

// A recordSet holds stored records by their hashes.
type recordSet map[canon.Digest]*store.Entry

// load adds those of the records that it lacks, and returns what it added.
func (s recordSet) load(ctx context.Context, r store.Reader, t auth.Tenant, hashes []canon.Digest) ([]*store.Entry, error) {
	missing := slices.DeleteFunc(slices.Clone(hashes), func(hash canon.Digest) bool { return s[hash] != nil })
	if len(missing) == 0 {
		return nil, nil
	}
	found, err := r.EntriesByHash(ctx, t, missing)
	maps.Copy(s, found)
	return slices.Collect(maps.Values(found)), err
}
