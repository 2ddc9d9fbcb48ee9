package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
)

// CreateTenant makes a tenant with an empty log and its first key, whose Tenant it sets.
func (s *Store) CreateTenant(ctx context.Context, name string, first *auth.Key, secret string) error {
	first.Tenant.Name = name
	err := s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `INSERT INTO tenants (name) VALUES ($1) RETURNING id`, name).Scan(&first.Tenant.ID); err != nil {
			return err
		}
		if _, err := s.in(tx).plantHead(ctx, first.Tenant, head{controls: Controls{}.sum()}); err != nil {
			return err
		}
		return (&Tx{Reader: s.in(tx), Tenant: first.Tenant}).AddKey(ctx, first, secret)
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
