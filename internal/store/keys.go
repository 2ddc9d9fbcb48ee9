package store

import (
	"cmp"
	"context"
	"crypto/hmac"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
)

// A keyRow is a key with the digest of its secret.
type keyRow struct {
	*auth.Key
	digest []byte
}

func (r Reader) secretDigest(secret string) []byte { return r.keyring.MAC("api key", []byte(secret)) }

func (r Reader) keyMAC(k keyRow) []byte {
	// No name or capability holds a line break.
	text := fmt.Sprintf("%s\n%s\n%s\n%s\n%d\n%d", k.Tenant.Name, k.ID, k.Name, k.MadeBy, k.CreatedAt.UnixMilli(), k.ExpiresAt.UnixMilli())
	return r.keyring.MAC("api key row", []byte(text), k.digest,
		[]byte(strings.Join(k.Capabilities.Strings(), "\n")), []byte(strings.Join(k.Lineage, "\n")))
}

// Revocation names the control that holds the time at which a key was revoked, and with it all that it delegated.
func Revocation(keyName string) string { return "revoked " + keyName }

func (c Controls) noteRevocation(k *auth.Key) {
	for _, name := range append(slices.Clip(k.Lineage), k.Name) {
		if at, err := time.Parse(time.RFC3339, string(c[Revocation(name)])); err == nil && (k.RevokedAt.IsZero() || at.Before(k.RevokedAt)) {
			k.RevokedAt = at
		}
	}
}

// keys returns the keys that match, which must be of one tenant, and that certd wrote.
// A forged one is as if it were not there.
func (r Reader) keys(ctx context.Context, where string, args ...any) ([]*auth.Key, error) {
	keys, err := all(ctx, r, "read API keys", func(row pgx.CollectableRow) (*auth.Key, error) {
		k := keyRow{Key: new(auth.Key)}
		var capabilities []string
		var expires *time.Time
		var mac []byte
		if err := row.Scan(&k.Tenant.ID, &k.Tenant.Name, &k.ID, &k.Name, &k.digest, &capabilities, &k.MadeBy, &k.Lineage,
			&k.CreatedAt, &expires, &mac); err != nil {
			return nil, err
		}
		k.ExpiresAt = timeOf(expires)
		for _, text := range capabilities {
			c, err := auth.ParseCapability(text)
			if err != nil {
				return nil, nil
			}
			k.Capabilities = append(k.Capabilities, c)
		}
		if !hmac.Equal(mac, r.keyMAC(k)) {
			return nil, nil
		}
		return k.Key, nil
	}, `SELECT t.id, t.name, k.id, k.name, digest, capabilities, made_by, lineage, created_at, expires_at, mac
		FROM api_keys k JOIN tenants t ON t.id = k.tenant_id WHERE `+where+` ORDER BY created_at DESC, k.name`, args...)
	if keys = slices.DeleteFunc(keys, func(k *auth.Key) bool { return k == nil }); len(keys) == 0 {
		return nil, err
	}
	controls, err := r.Controls(ctx, keys[0].Tenant)
	for _, k := range keys {
		controls.noteRevocation(k)
	}
	return keys, err
}

func firstKey(keys []*auth.Key, err error) (*auth.Key, error) {
	if err != nil || len(keys) == 0 {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return keys[0], nil
}

// KeyBySecret finds the key that has a secret, live or not.
func (r Reader) KeyBySecret(ctx context.Context, secret string) (*auth.Key, error) {
	return firstKey(r.keys(ctx, `digest = $1`, r.secretDigest(secret)))
}

// KeyByID finds a tenant's key, live or not.
func (r Reader) KeyByID(ctx context.Context, t auth.Tenant, id string) (*auth.Key, error) {
	return firstKey(r.keys(ctx, `tenant_id = $1 AND k.id = $2`, t.ID, id))
}

// Keys returns all of a tenant's keys, newest first.
func (r Reader) Keys(ctx context.Context, t auth.Tenant) ([]*auth.Key, error) {
	return r.keys(ctx, `tenant_id = $1`, t.ID)
}

// AddKey stores a key. It returns ErrConflict if the tenant ever had one of that name.
func (tx *Tx) AddKey(ctx context.Context, k *auth.Key, secret string) error {
	row := keyRow{k, tx.secretDigest(secret)}
	tag, err := tx.db.Exec(ctx, `INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, $6, coalesce($7::text[], '{}'), $8, $9, $10) ON CONFLICT DO NOTHING`,
		k.Tenant.ID, k.ID, k.Name, row.digest, k.Capabilities.Strings(), k.MadeBy, k.Lineage, k.CreatedAt, nullTime(k.ExpiresAt), tx.keyMAC(row))
	if err == nil && tag.RowsAffected() == 0 {
		return ErrConflict
	}
	return failed("store an API key", err)
}

// KeyBySession finds a tenant's key, live or not, unless the console session of this digest was ended.
func (r Reader) KeyBySession(ctx context.Context, t auth.Tenant, id string, session []byte) (*auth.Key, error) {
	return firstKey(r.keys(ctx, `tenant_id = $1 AND k.id = $2 AND NOT EXISTS (SELECT FROM ended_sessions WHERE tenant_id = $1 AND digest = $3)`, t.ID, id, session))
}

// EndSession remembers that a session has ended, until it would have expired.
func (s *Store) EndSession(ctx context.Context, t auth.Tenant, session []byte, now, expiresAt time.Time) error {
	return failed("end a session", s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `WITH expired AS (DELETE FROM ended_sessions WHERE tenant_id = $1 AND expires_at < $3)
			INSERT INTO ended_sessions VALUES ($1, $2, $4) ON CONFLICT DO NOTHING`, t.ID, session, now, expiresAt)
		return err
	}))
}
