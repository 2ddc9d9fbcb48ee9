package notary

import (
	"context"
	"errors"
	"fmt"
	"time"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/auth"
	"certd/internal/refusal"
	"certd/internal/store"
	"certd/internal/translog"
)

// A Log is the state of a tenant's log.
type Log struct {
	translog.Checkpoint
	VerifierKey string
	// Anchor is the newest anchor, or nil.
	Anchor *store.Anchor
}

// Log returns the state of the key's tenant's log.
func (n *Notary) Log(ctx context.Context, key *auth.Key) (Log, error) {
	checkpoint, err := n.Checkpoint(ctx, key, key.Tenant.Name)
	if err != nil {
		return Log{}, err
	}
	log := Log{Checkpoint: checkpoint}
	if log.VerifierKey, err = checkpoint.Origin.VerifierKey(n.keyring.PublicLogKey()); err != nil {
		return Log{}, err
	}
	anchor, err := n.store.Anchor(ctx, key.Tenant, 0, time.Time{})
	if err == nil {
		log.Anchor = &anchor
	} else if !errors.Is(err, store.ErrNotFound) {
		return Log{}, err
	}
	return log, nil
}

// Checkpoint returns the newest checkpoint of a tenant's log.
func (n *Notary) Checkpoint(ctx context.Context, key *auth.Key, tenant string) (translog.Checkpoint, error) {
	if tenant != key.Tenant.Name {
		return translog.Checkpoint{}, notFound("log")
	}
	if err := key.Need(auth.Audit, ""); err != nil {
		return translog.Checkpoint{}, err
	}
	return n.store.Checkpoint(ctx, key.Tenant)
}

// Tile returns a tile of a tenant's log or, for level -1, a bundle of its entries.
func (n *Notary) Tile(ctx context.Context, key *auth.Key, tenant string, tile tlog.Tile) ([]byte, error) {
	checkpoint, err := n.Checkpoint(ctx, key, tenant)
	if err != nil {
		return nil, err
	}
	hashes := checkpoint.N >> (translog.TileHeight * min(max(tile.L, 0), 8))
	if tile.N > hashes/translog.TileWidth || tile.N*translog.TileWidth+int64(tile.W) > hashes {
		return nil, refusal.NotFound.New("the log has %d entries, and so no such tile yet", checkpoint.N)
	}
	if tile.L < 0 {
		return n.entryBundle(ctx, key.Tenant, tile)
	}
	data, err := n.store.Tiles(ctx, key.Tenant, []tlog.Tile{tile})
	if err != nil {
		return nil, err
	}
	if len(data[0]) != tile.W*tlog.HashSize {
		return nil, translog.ErrDamaged
	}
	return data[0], nil
}

func (n *Notary) entryBundle(ctx context.Context, t auth.Tenant, tile tlog.Tile) ([]byte, error) {
	first := tile.N * translog.TileWidth
	entries, err := n.store.Receipts(ctx, t, first, tile.W)
	if err != nil {
		return nil, err
	}
	var bundle []byte
	for i := range tile.W {
		if i == len(entries) || entries[i].Index != first+int64(i) {
			return nil, fmt.Errorf("entry %d is missing: %w", first+int64(i), store.ErrTampered)
		}
		if bundle, err = torchwood.AppendTileEntry(bundle, entries[i].Receipt); err != nil {
			return nil, tampered(entries[i], "is too long")
		}
	}
	return bundle, nil
}
