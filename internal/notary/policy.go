package notary

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"certd/internal/action"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/intake"
)

// policies holds compiled policies by their hashes, so it is right for every tenant and never stale.
var policies, _ = lru.New[canon.Digest, *action.Policy](256)

// storedLimits are for reading back what was within the limits when it was saved.
var storedLimits = intake.Limits{RecordBytes: canon.MaxSize, Steps: canon.MaxSize, SealDepth: 10, NameBytes: canon.MaxSize}

func (n *Notary) policy(ctx context.Context, t auth.Tenant) (*action.Policy, error) {
	controls, err := n.store.Controls(ctx, t)
	if err != nil {
		return nil, err
	}
	data := controls[policyControl]
	if data == nil {
		data = []byte(action.NoRules)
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
	return n.setControl(ctx, key, policyChanged, policyControl, policy.JSON, func(w *canon.Writer) { w.Digest("policyHash", policy.Hash) })
}
