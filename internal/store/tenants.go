package store

import (
	"context"
	"crypto/hmac"
	"fmt"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
	"certd/internal/translog"
)

// CreateTenant makes a tenant with an empty log and its first key, whose Tenant it sets.
func (s *Store) CreateTenant(ctx context.Context, name string, first *auth.Key, secret string) error {
	empty, err := s.newHead(translog.Origin{NodeID: s.keyring.NodeID(), Tenant: name}, translog.Tree{})
	if err != nil {
		return err
	}
	first.Tenant.Name = name
	err = s.transact(ctx, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `WITH tenant AS (INSERT INTO tenants (name) VALUES ($1) RETURNING id)
			INSERT INTO logs SELECT id, 0, '', $2 FROM tenant RETURNING tenant_id`, name, empty.Note).Scan(&first.Tenant.ID); err != nil {
			return err
		}
		return (&Tx{Reader: Reader{tx, s.keyring}, Tenant: first.Tenant}).AddKey(ctx, first, secret)
	})
	if hasState(err, uniqueViolation) {
		return ErrConflict
	}
	return failed("create a tenant", err)
}

// Tenants returns every tenant.
func (r Reader) Tenants(ctx context.Context) ([]auth.Tenant, error) {
	return all(ctx, r, "list tenants", pgx.RowToStructByPos[auth.Tenant], `SELECT id, name FROM tenants ORDER BY id`)
}

// Tenant finds a tenant by name.
func (r Reader) Tenant(ctx context.Context, name string) (auth.Tenant, error) {
	return one(ctx, r, "find a tenant", pgx.RowToStructByPos[auth.Tenant], `SELECT id, name FROM tenants WHERE name = $1`, name)
}

func (r Reader) settingMAC(t auth.Tenant, name string, body []byte) []byte {
	return r.keyring.MAC("setting", []byte(t.Name), []byte(name), body)
}

// Setting returns the JSON that was last saved under a name.
func (r Reader) Setting(ctx context.Context, t auth.Tenant, name string) ([]byte, error) {
	return one(ctx, r, "read the "+name, func(row pgx.CollectableRow) ([]byte, error) {
		var body, mac []byte
		err := row.Scan(&body, &mac)
		if err == nil && !hmac.Equal(mac, r.settingMAC(t, name, body)) {
			err = fmt.Errorf("%w; save it again", ErrTampered)
		}
		return body, err
	}, `SELECT body, mac FROM settings WHERE tenant_id = $1 AND name = $2`, t.ID, name)
}

// SaveSetting replaces the JSON under a name.
func (tx *Tx) SaveSetting(ctx context.Context, name string, body []byte) error {
	_, err := tx.db.Exec(ctx, `INSERT INTO settings VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant_id, name) DO UPDATE SET body = excluded.body, mac = excluded.mac`,
		tx.Tenant.ID, name, body, tx.settingMAC(tx.Tenant, name, body))
	return failed("save the "+name, err)
}
