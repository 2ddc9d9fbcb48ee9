package notary

import (
	"context"
	"errors"

	lru "github.com/hashicorp/golang-lru/v2"

	"certd/internal/action"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/intake"
	"certd/internal/store"
)

const policySetting = "policy"

// policies holds compiled policies by their hashes, so it is right for every tenant and never stale.
var policies, _ = lru.New[canon.Digest, *action.Policy](256)

// storedLimits are for reading back what was within the limits when it was saved.
var storedLimits = intake.Limits{RecordBytes: canon.MaxSize, Steps: canon.MaxSize, SealDepth: 10, NameBytes: canon.MaxSize}

func (n *Notary) policy(ctx context.Context, t auth.Tenant) (*action.Policy, error) {
	data, err := n.store.Setting(ctx, t, policySetting)
	if errors.Is(err, store.ErrNotFound) {
		data = []byte(action.NoRules)
	} else if err != nil {
		return nil, err
	}
	policy, ok := policies.Get(canon.Sum(data))
	if !ok {
		if policy, err = action.ReadPolicy(storedLimits, data); err != nil {
			return nil, err
		}
		policies.Add(policy.Hash, policy)
	}
	return policy, nil
}

// Policy returns the tenant's policy for governed actions.
func (n *Notary) Policy(ctx context.Context, key *auth.Key) (*action.Policy, error) {
	if err := key.Need(auth.Admin, ""); err != nil {
		return nil, err
	}
	return n.policy(ctx, key.Tenant)
}

// SetPolicy replaces the tenant's policy, and logs that.
func (n *Notary) SetPolicy(ctx context.Context, key *auth.Key, policy *action.Policy) error {
	if err := key.Need(auth.Admin, ""); err != nil {
		return err
	}
	return n.changeSetting(ctx, key, policySetting, policy.JSON, func(w *canon.Writer) { w.Digest("policyHash", policy.Hash) })
}

// changeSetting saves canonical JSON and logs it as the event <name>.changed, unless it is what was there.
func (n *Notary) changeSetting(ctx context.Context, key *auth.Key, name string, body []byte, more func(*canon.Writer)) error {
	return n.store.Exclusively(ctx, key.Tenant, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
		if old, err := tx.Setting(ctx, key.Tenant, name); err == nil && string(old) == string(body) {
			return &store.Write{}, nil
		}
		if err := tx.SaveSetting(ctx, name, body); err != nil {
			return nil, err
		}
		return n.logEvent(n.actor(key), name+".changed", func(w *canon.Writer) {
			w.Raw(name, body)
			more(w)
		})
	})
}
