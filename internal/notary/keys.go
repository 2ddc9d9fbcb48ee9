package notary

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"certd/internal/action"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/refusal"
	"certd/internal/store"
)

// keyCacheTime is how long another replica may go on accepting a revoked key.
const keyCacheTime = 2 * time.Second

type cachedKey struct {
	*auth.Key
	readAt time.Time
}

var errUnauthorized = refusal.Unauthorized.New("the API key is unknown, expired or revoked")

// Authenticate returns the live key that has a secret.
func (n *Notary) Authenticate(ctx context.Context, secret string) (*auth.Key, error) {
	return n.liveKey(canon.Sum([]byte(secret)), func() (*auth.Key, error) { return n.store.KeyBySecret(ctx, secret) })
}

// Remembers reports whether a secret was lately found to be a key's.
func (n *Notary) Remembers(secret string) bool { return n.keys.Contains(canon.Sum([]byte(secret))) }

// liveKey returns the key that read finds, which it remembers briefly under a digest.
func (n *Notary) liveKey(digest canon.Digest, read func() (*auth.Key, error)) (*auth.Key, error) {
	cached, ok := n.keys.Peek(digest)
	if !ok || time.Since(cached.readAt) > keyCacheTime {
		readAt := time.Now()
		key, err := read()
		if errors.Is(err, store.ErrNotFound) {
			return nil, errUnauthorized
		} else if err != nil {
			return nil, err
		}
		cached = cachedKey{key, readAt}
		n.keys.Add(digest, cached)
	}
	if !cached.Live(n.clock()) {
		return nil, errUnauthorized
	}
	return cached.Key, nil
}

// CreateKey makes a key, and returns it with its secret, which is not stored.
func (n *Notary) CreateKey(ctx context.Context, maker *auth.Key, request intake.Key) (*auth.Key, string, error) {
	by := n.actor(maker)
	key, err := maker.Make(request.Name, request.Capabilities, request.ExpiresAt, by.at)
	if err != nil {
		return nil, "", err
	}
	secret := auth.NewSecret()
	return key, secret, n.store.Exclusively(ctx, key.Tenant, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
		// The maker may be from the cache, and a key delegated after a revocation would escape it.
		if current, err := tx.KeyByID(ctx, maker.Tenant, maker.ID); err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		} else if err != nil || !current.Live(by.at) {
			return nil, errUnauthorized
		}
		return n.addKey(ctx, tx, by, key, secret)
	})
}

func (n *Notary) addKey(ctx context.Context, tx *store.Tx, by actor, key *auth.Key, secret string) (*store.Write, error) {
	if err := tx.AddKey(ctx, key, secret); errors.Is(err, store.ErrConflict) {
		return nil, refusal.NameTaken.New("this tenant has had a key of this name, and receipts tell keys apart by name; choose another").At("/name")
	} else if err != nil {
		return nil, err
	}
	return n.logEvent(by, "key.created", func(w *canon.Writer) {
		w.String("id", key.ID)
		action.WriteIdentity(w, key)
		w.Strings("capabilities", key.Capabilities.Strings())
		if !key.ExpiresAt.IsZero() {
			w.String("expiresAt", cer.FormatTime(key.ExpiresAt))
		}
	})
}

// Keys lists the keys that a key manages, newest first.
func (n *Notary) Keys(ctx context.Context, key *auth.Key) ([]*auth.Key, error) {
	if err := key.NeedAny(auth.Admin, auth.Delegate); err != nil {
		return nil, err
	}
	keys, err := n.store.Keys(ctx, key.Tenant)
	return slices.DeleteFunc(keys, func(other *auth.Key) bool { return !key.Manages(other) }), err
}

// RevokeKey revokes a key and all that were delegated from it. Doing so again changes nothing.
func (n *Notary) RevokeKey(ctx context.Context, key *auth.Key, id string) error {
	if err := key.NeedAny(auth.Admin, auth.Delegate); err != nil {
		return err
	}
	defer n.keys.Purge()
	by := n.actor(key)
	return n.store.Exclusively(ctx, key.Tenant, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
		target, err := tx.KeyByID(ctx, key.Tenant, id)
		if err == nil && !key.Manages(target) {
			err = store.ErrNotFound
		}
		if err != nil {
			return nil, orNotFound(err, "key")
		}
		revoked, err := tx.RevokeKey(ctx, target.Name, by.at)
		if err != nil || len(revoked) == 0 {
			return &store.Write{}, err
		}
		return n.logEvent(by, "key.revoked", func(w *canon.Writer) {
			w.String("id", target.ID)
			w.String("name", target.Name)
			w.Strings("revoked", revoked)
		})
	})
}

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
