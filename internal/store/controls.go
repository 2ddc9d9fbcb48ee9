package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
	"certd/internal/canon"
)

// Controls are what governs a tenant, by name: its policy, its retention, each
// hold and each revoked key. The log's head vouches for all of them together,
// so SQL can neither forge one, nor remove one, nor bring an old one back.
// Those that were read must not be changed.
type Controls map[string][]byte

// Apply makes changes. A nil one removes its name.
func (c Controls) Apply(changes Controls) {
	for name, body := range changes {
		if c[name] = body; body == nil {
			delete(c, name)
		}
	}
}

func (c Controls) sum() canon.Digest {
	h := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(h, "%d %d %s%s", len(name), len(c[name]), name, c[name])
	}
	return canon.Digest(h.Sum(nil))
}

// queue stores changes.
func (c Controls) queue(b *pgx.Batch, tenant int32) {
	for name, body := range c {
		if b.Queue(`DELETE FROM controls WHERE tenant_id = $1 AND name = $2`, tenant, name); body != nil {
			b.Queue(`INSERT INTO controls VALUES ($1, $2, $3)`, tenant, name, body)
		}
	}
}

// governed is a head with the controls that it vouches for.
type governed struct {
	head
	Controls
}

// A controlCache holds the newest controls that this process has seen of each tenant.
type controlCache struct {
	mu     sync.Mutex
	newest map[int32]governed
}

func newControlCache() *controlCache { return &controlCache{newest: map[int32]governed{}} }

func (c *controlCache) get(t auth.Tenant) governed {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.newest[t.ID]
}

func (c *controlCache) put(t auth.Tenant, g governed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !g.before(c.newest[t.ID].head) {
		c.newest[t.ID] = g
	}
}

// Controls returns the tenant's controls, which it reads only when they have changed. It refuses to go back to older ones.
func (r Reader) Controls(ctx context.Context, t auth.Tenant) (Controls, error) {
	seen := r.controls.get(t) // first, so that the stored head cannot be the older by a race
	h, err := r.readHead(ctx, t, headColumns+fromHead)
	now := governed{h, seen.Controls}
	switch {
	case err != nil, h.controls == seen.controls:
	case h.before(seen.head):
		err = untrusted(t, "its stored head is older than one that this process has read")
	default:
		now, err = r.readControls(ctx, t)
	}
	if err != nil {
		return nil, err
	}
	r.controls.put(t, now)
	return now.Controls, nil
}

// readControls reads the head too, in the same snapshot. If only the controls fail, it returns the head with the error.
func (r Reader) readControls(ctx context.Context, t auth.Tenant) (governed, error) {
	var names []string
	var bodies [][]byte
	h, err := r.readHead(ctx, t, headColumns+`, ARRAY(SELECT name FROM controls WHERE tenant_id = $1 ORDER BY name),
		ARRAY(SELECT body FROM controls WHERE tenant_id = $1 ORDER BY name)`+fromHead, &names, &bodies)
	g := governed{h, make(Controls, len(names))}
	for i, name := range names {
		g.Controls[name] = bodies[i]
	}
	if err == nil && g.sum() != h.controls {
		err = untrusted(t, "its stored policy, retention, holds or revoked keys are not those that its head vouches for")
	}
	return g, err
}

// govern applies changes to the controls under the tenant's lock, and returns the hash that the next head must have.
func (r Reader) govern(ctx context.Context, t auth.Tenant, changes Controls) (canon.Digest, error) {
	current, err := r.Controls(ctx, t)
	if err != nil {
		return canon.Digest{}, err
	}
	next := maps.Clone(current)
	next.Apply(changes)
	sum := next.sum()

	var b pgx.Batch
	changes.queue(&b, t.ID)
	b.Queue(`UPDATE logs SET controls = $2 WHERE tenant_id = $1`, t.ID, sum[:])
	return sum, r.db.SendBatch(ctx, &b).Close()
}
