package notary

import (
	"context"
	"errors"
	"fmt"

	"certd/internal/auth"
	"certd/internal/store"
)

func (n *Notary) adminKey(t auth.Tenant, name string) *auth.Key {
	return &auth.Key{Tenant: t, ID: auth.NewID(), Name: name, Capabilities: auth.Roles["admin"], MadeBy: auth.Node, CreatedAt: n.Now()}
}

// CreateTenant makes a tenant whose first key, admin, has a secret. It returns store.ErrConflict if the tenant exists.
func (n *Notary) CreateTenant(ctx context.Context, name, secret string) error {
	if err := auth.CheckTenantName(name); err != nil {
		return err
	}
	return n.store.CreateTenant(ctx, name, n.adminKey(auth.Tenant{}, "admin"), secret)
}

// Tenants lists every tenant.
func (n *Notary) Tenants(ctx context.Context) ([]auth.Tenant, error) { return n.store.Tenants(ctx) }

func (n *Notary) tenant(ctx context.Context, name string) (auth.Tenant, error) {
	t, err := n.store.Tenant(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("there is no tenant %q", name)
	}
	return t, err
}

// RecoverAdmin makes another admin key for a tenant that lost its last, logs that, and returns the secret.
func (n *Notary) RecoverAdmin(ctx context.Context, tenant string) (string, error) {
	t, err := n.tenant(ctx, tenant)
	if err != nil {
		return "", err
	}
	key, secret := n.adminKey(t, ""), auth.NewSecret()
	key.Name = "admin-" + key.ID[len(key.ID)-6:]
	return secret, n.store.Exclusively(ctx, t, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
		return n.addKey(ctx, tx, actor{t, auth.Node, key.CreatedAt}, key, secret)
	})
}
