package verify

import (
	"encoding/base64"
	"fmt"
	"sync"
	"time"

	"certd/internal/attest"
	"certd/internal/cer"
	"certd/internal/translog"
)

// An Anchored is a checkpoint whose signature holds, with what trusted outsiders say of it.
type Anchored struct {
	translog.Checkpoint
	Witnesses []string
	// StampedAt is when a trusted authority saw it, and SeenAt when any trusted outsider first did. Each may be zero.
	StampedAt, SeenAt time.Time
}

// Checkpoint opens a tenant's signed checkpoint. stamp is an RFC 3161 reply in base64, or empty.
func (t Trust) Checkpoint(signed []byte, stamp, nodeID, tenant string) (Anchored, error) {
	checkpoint, err := translog.OpenCheckpoint(signed, nodeID, tenant, t.Keys[nodeID].LogKey)
	if err != nil {
		return Anchored{}, err
	}
	a := Anchored{Checkpoint: checkpoint}
	if reply, err := base64.StdEncoding.Strict().DecodeString(stamp); err == nil && stamp != "" && len(t.TSARoots) > 0 {
		// A stamp that fails is from an authority we were not told to trust, as far as we can know.
		a.StampedAt, _ = checkpoint.CheckStamp(reply, t.TSARoots)
		a.SeenAt = a.StampedAt
	}
	for _, cosignature := range checkpoint.Cosignatures(t.Witnesses) {
		a.Witnesses = append(a.Witnesses, cosignature.Witness)
		if a.SeenAt.IsZero() || cosignature.At.Before(a.SeenAt) {
			a.SeenAt = cosignature.At
		}
	}
	return a, nil
}

// A CheckpointCache remembers the last checkpoint that was opened under one Trust.
type CheckpointCache struct {
	mu   sync.Mutex
	key  [4]string
	last Anchored
}

func (c *check) openCheckpoint(signed []byte, stamp string, signer attest.Signer) (Anchored, error) {
	cache, key := c.Checkpoints, [4]string{string(signed), stamp, signer.NodeID, signer.Tenant}
	if cache == nil {
		cache = new(CheckpointCache)
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.key != key || cache.last.Note == nil {
		a, err := c.Checkpoint(signed, stamp, signer.NodeID, signer.Tenant)
		if err != nil {
			return Anchored{}, err
		}
		cache.key, cache.last = key, a
	}
	return cache.last, nil
}

// checkProof checks that the receipt is in its tenant's log, and returns when a trusted outsider first saw it there.
func (c *check) checkProof(r receipt, signer attest.Signer) (seenAt time.Time) {
	proof, anchored, err := c.openProof(r, signer)
	if c.verdict.Checks.LogInclusion.note(err == nil); err != nil {
		c.fault(LogProofInvalid, "/proof", "the log proof does not hold: %v", err)
		return time.Time{}
	}
	c.cover("/proof", "/logIndex")
	c.verdict.Log = &Inclusion{Origin: anchored.Origin.String(), Index: proof.Index, Size: anchored.N, Witnesses: anchored.Witnesses}
	if !anchored.StampedAt.IsZero() {
		c.cover("/proofTimestamp")
		c.verdict.TimestampedAt = cer.FormatTime(anchored.StampedAt)
	}
	return anchored.SeenAt
}

func (c *check) openProof(r receipt, signer attest.Signer) (translog.Proof, Anchored, error) {
	proof, err := translog.ParseProof(r.holder.Get("proof").Text())
	if err != nil {
		return proof, Anchored{}, err
	}
	if stated := r.holder.Get("logIndex"); stated.Exists() {
		if index, ok := stated.Int(); !ok || index != proof.Index {
			return proof, Anchored{}, fmt.Errorf("it is for entry %d, but logIndex is %s", proof.Index, cer.Show(stated))
		}
	}
	anchored, err := c.openCheckpoint(proof.Checkpoint, r.holder.Get("proofTimestamp").Text(), signer)
	if err == nil {
		err = proof.Check(anchored.Checkpoint, r.signed)
	}
	return proof, anchored, err
}
