package peers_test

import (
	"testing"
	"time"

	"certd/internal/node"
	"certd/internal/nodetest"
	"certd/internal/verify"
)

func TestAnEarlierAnchorOutlivesARevocation(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	witness := startWitness(t, s.Client)
	authority, _ := startAuthority(t)
	s.Replica(withAnchors(authority, witness))
	anchored := func() string {
		path := seal(s.Client)
		awaitAnchor(t, s.Client, "cosigned")
		awaitAnchor(t, s.Client, "stamped")
		return path
	}
	before := anchored()
	// Peers tell the time in whole seconds.
	leaked := time.Now().Truncate(time.Second).Add(time.Second)
	await(t, "the time of the leak", func() bool { return time.Now().After(leaked) })
	after := anchored()

	keyring := revoked(t, s, leaked)
	rotated := s.Replica(func(c *node.Config) { c.Store.Keyring = keyring })

	for name, trust := range map[string]verify.Trust{"the witness": trusting(witness), "the authority": {TSARoots: authority.Roots}} {
		if v := verdict(rotated, before, trust); !v.OK {
			t.Errorf("trusting %s, a receipt from before the leak fails: %s", name, v.Summary)
		}
		if v := verdict(rotated, after, trust); v.Code != verify.KeyRevoked {
			t.Errorf("trusting %s, a receipt from after the leak gives %s", name, v.Code)
		}
	}
	if v := verdict(rotated, before, verify.Trust{}); v.Code != verify.KeyRevoked {
		t.Errorf("trusting no outsider, a receipt from before the leak gives %s", v.Code)
	}
}
