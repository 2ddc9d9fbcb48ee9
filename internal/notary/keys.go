package notary

import (
	"cmp"
	"context"
	"errors"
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
		// The maker may be from the cache, and a root that it made after its revocation would escape that.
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
	return n.event(by, "key.created", "", func(w *canon.Writer) {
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
		keys, err := tx.Keys(ctx, key.Tenant)
		i := slices.IndexFunc(keys, func(k *auth.Key) bool { return k.ID == id && key.Manages(k) })
		if err != nil || i < 0 {
			return nil, cmp.Or(err, notFound("key"))
		}
		target := keys[i]
		if !target.RevokedAt.IsZero() {
			return &store.Write{}, nil
		}
		var revoked []string
		for _, k := range keys {
			if k.RevokedAt.IsZero() && (k == target || slices.Contains(k.Lineage, target.Name)) {
				revoked = append(revoked, k.Name)
			}
		}
		return n.event(by, keyRevoked, "", func(w *canon.Writer) {
			w.String("id", target.ID)
			w.String("name", target.Name)
			w.Strings("revoked", revoked)
		})
	})
}
