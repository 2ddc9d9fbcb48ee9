package store

import (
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
	text := fmt.Sprintf("%s\n%s\n%s\n%s\n%d\n%d\n%d", k.Tenant.Name, k.ID, k.Name, k.MadeBy,
		k.CreatedAt.UnixMilli(), k.ExpiresAt.UnixMilli(), k.RevokedAt.UnixMilli())
	return r.keyring.MAC("api key row", []byte(text), k.digest,
		[]byte(strings.Join(k.Capabilities.Strings(), "\n")), []byte(strings.Join(k.Lineage, "\n")))
}

// keys returns the rows that match and that certd wrote. A forged one is as if it were not there.
func (r Reader) keys(ctx context.Context, where string, args ...any) ([]keyRow, error) {
	rows, err := all(ctx, r, "read API keys", func(row pgx.CollectableRow) (keyRow, error) {
		k := keyRow{Key: new(auth.Key)}
		var capabilities []string
		var expires, revoked *time.Time
		var mac []byte
		if err := row.Scan(&k.Tenant.ID, &k.Tenant.Name, &k.ID, &k.Name, &k.digest, &capabilities, &k.MadeBy, &k.Lineage,
			&k.CreatedAt, &expires, &revoked, &mac); err != nil {
			return k, err
		}
		k.ExpiresAt, k.RevokedAt = timeOf(expires), timeOf(revoked)
		for _, text := range capabilities {
			c, err := auth.ParseCapability(text)
			if err != nil {
				return keyRow{}, nil
			}
			k.Capabilities = append(k.Capabilities, c)
		}
		if !hmac.Equal(mac, r.keyMAC(k)) {
			return keyRow{}, nil
		}
		return k, nil
	}, `SELECT t.id, t.name, k.id, k.name, digest, capabilities, made_by, lineage, created_at, expires_at, revoked_at, mac
		FROM api_keys k JOIN tenants t ON t.id = k.tenant_id WHERE `+where+` ORDER BY created_at DESC, k.name`, args...)
	return slices.DeleteFunc(rows, func(k keyRow) bool { return k.Key == nil }), err
}

func firstKey(rows []keyRow, err error) (*auth.Key, error) {
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, ErrNotFound
	}
	return rows[0].Key, nil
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
	rows, err := r.keys(ctx, `tenant_id = $1`, t.ID)
	return column(rows, func(k keyRow) *auth.Key { return k.Key }), err
}

// AddKey stores a key. It returns ErrConflict if the tenant ever had one of that name.
func (tx *Tx) AddKey(ctx context.Context, k *auth.Key, secret string) error {
	row := keyRow{k, tx.secretDigest(secret)}
	tag, err := tx.db.Exec(ctx, `INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, $6, coalesce($7::text[], '{}'), $8, $9, NULL, $10) ON CONFLICT DO NOTHING`,
		k.Tenant.ID, k.ID, k.Name, row.digest, k.Capabilities.Strings(), k.MadeBy, k.Lineage, k.CreatedAt, nullTime(k.ExpiresAt), tx.keyMAC(row))
	if err == nil && tag.RowsAffected() == 0 {
		return ErrConflict
	}
	return failed("store an API key", err)
}

// RevokeKey revokes a key and all that were delegated from it, and names those that were not revoked before.
func (tx *Tx) RevokeKey(ctx context.Context, name string, now time.Time) ([]string, error) {
	rows, err := tx.keys(ctx, `tenant_id = $1 AND revoked_at IS NULL AND (k.name = $2 OR $2 = ANY(lineage))`, tx.Tenant.ID, name)
	if err != nil {
		return nil, err
	}
	var b pgx.Batch
	for _, k := range rows {
		k.RevokedAt = now
		b.Queue(`UPDATE api_keys SET revoked_at = $3, mac = $4 WHERE tenant_id = $1 AND id = $2`, tx.Tenant.ID, k.ID, now, tx.keyMAC(k))
	}
	return column(rows, func(k keyRow) string { return k.Name }), failed("revoke API keys", tx.db.SendBatch(ctx, &b).Close())
}
