package node

import (
	"context"
	"time"

	"certd/internal/anchor"
	"certd/internal/auth"
)

// roundsPerThinning is how many rounds of anchoring pass before old anchors are thinned out again.
const roundsPerThinning = 30

func (n *Node) anchorTasks(c Config) []task {
	if !c.Anchors.Enabled() {
		return nil
	}
	// A revoked key's receipts verify only through the last anchor before its revocation.
	var revocations []time.Time
	for _, key := range c.Trust.Keys[c.Store.Keyring.NodeID()].Keys {
		if key.Revoked {
			revocations = append(revocations, key.RevokedAt)
		}
	}
	anchorer := anchor.New(c.Anchors, n.store, n.Notary.Now, n.log, n.Metrics, &n.background)
	return []task{
		{name: "anchor", interval: c.Anchors.Interval, do: anchorer.Round},
		{name: "thin anchors", interval: roundsPerThinning * c.Anchors.Interval, do: func(ctx context.Context, t auth.Tenant) error {
			return n.store.ThinAnchors(ctx, t, n.Notary.Now(), revocations)
		}},
	}
}
