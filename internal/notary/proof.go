package notary

import (
	"context"
	"errors"
	"fmt"
	"time"

	"certd/internal/auth"
	"certd/internal/store"
	"certd/internal/translog"
)

// A proofSource is a checkpoint under which proofs are made.
type proofSource struct {
	*translog.Prover
	size  int64
	stamp []byte
}

// proofs attaches proofs to packages, which come in ascending order if there are several.
type proofs struct {
	*Notary
	ctx    context.Context
	reader store.Reader
	tenant auth.Tenant
	// newest is read when first needed, unless the caller has set it.
	newest *proofSource
	// anchored holds the anchor in use, or nil once there is none, by the time that it must precede.
	anchored map[time.Time]*proofSource
}

func (n *Notary) proofs(ctx context.Context, r store.Reader, t auth.Tenant) *proofs {
	return &proofs{Notary: n, ctx: ctx, reader: r, tenant: t, anchored: map[time.Time]*proofSource{}}
}

func (p *proofs) source(c translog.Checkpoint, stamp []byte) *proofSource {
	return &proofSource{p.reader.Prover(p.ctx, p.tenant, c), c.N, stamp}
}

// attach proves a package under the newest anchor that covers it, else under
// the newest checkpoint. A receipt by a revoked key holds only if it was seen
// before the revocation, so it gets an anchor from before then.
func (p *proofs) attach(pkg *Package) error {
	revokedAt := p.trust.Keys[p.keyring.NodeID()].Keys[pkg.Signer().KeyID].RevokedAt
	source, err := p.anchor(pkg.LogIndex, revokedAt)
	if err != nil {
		return err
	}
	if source == nil && p.newest == nil {
		checkpoint, err := p.reader.Checkpoint(p.ctx, p.tenant)
		if err != nil {
			return err
		}
		p.newest = p.source(checkpoint, nil)
	}
	if source == nil {
		source = p.newest
	}
	if pkg.LogIndex >= source.size {
		return fmt.Errorf("entry %d lies beyond the log's head: %w", pkg.LogIndex, store.ErrTampered)
	}
	proof, err := source.Prove(pkg.LogIndex, pkg.Receipt)
	if err == nil {
		pkg.Proof, pkg.Stamp = proof.String(), source.stamp
	}
	return err
}

func (p *proofs) anchor(index int64, before time.Time) (*proofSource, error) {
	if source, asked := p.anchored[before]; asked && (source == nil || index < source.size) {
		return source, nil
	}
	anchor, err := p.reader.Anchor(p.ctx, p.tenant, index+1, before)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	p.anchored[before] = nil
	if c, err := translog.OpenCheckpoint(anchor.Checkpoint, p.keyring.NodeID(), p.tenant.Name, p.keyring.PublicLogKey()); err == nil && index < c.N {
		p.anchored[before] = p.source(c, anchor.Stamp)
	}
	return p.anchored[before], nil
}
