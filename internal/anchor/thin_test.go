package anchor_test

import (
	"slices"
	"testing"
	"time"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/node"
	"certd/internal/nodetest"
	"certd/internal/store"
)

func openStore(s *nodetest.Server) (*store.Store, auth.Tenant) {
	db := must(store.Open(s.T.Context(), s.Config.Store))
	s.T.Cleanup(db.Close)
	return db, must(db.Tenant(s.T.Context(), "default"))
}

// fill gives every tenant 10 cosigned anchors, a step apart, with sizes that begin at first.
func fill(s *nodetest.Server, first int, from time.Time, step time.Duration) {
	s.SQL(`INSERT INTO anchors SELECT id, $1::int + i, $2::timestamptz + i * $3::int * interval '1 second', '', true, NULL
		FROM tenants, generate_series(0, 9) AS i`, first, from, int(step.Seconds()))
}

func sizes(s *nodetest.Server, tenant string) string {
	return s.SQL(`SELECT string_agg(size::text, ' ' ORDER BY size) FROM anchors JOIN tenants ON id = tenant_id WHERE name = $1`, tenant)[0]
}

func TestAnchorsThinOutWithAge(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	s := nodetest.Start(t)
	s.Tenant("other")
	db, tenant := openStore(s)
	now := time.Unix(0, 0).Add(700 * 30 * day) // where a span of each width begins
	fill(s, 10, now.Add(-900*day), 6*day)
	fill(s, 20, now.Add(-100*day), 288*time.Minute)
	fill(s, 30, now.Add(-10*day), 12*time.Minute)
	fill(s, 40, now.Add(-day), 12*time.Second)
	fill(s, 50, now.Add(-time.Minute), time.Second)
	s.SQL(`UPDATE anchors SET stamp = 'stamp' WHERE size = 41`)
	untouched := sizes(s, "other")

	// Anchor 32 is at the very time of a revocation, so 31 is the last before it.
	revocations := []time.Time{now.Add(-10*day + 24*time.Minute), now.Add(-900*day + time.Hour)}
	for range 2 {
		if err := db.ThinAnchors(t.Context(), tenant, now, revocations); err != nil {
			t.Fatal(err)
		}
		if got, want := sizes(s, "default"), "10 14 19 24 29 31 34 39 41 44 49 50 51 52 53 54 55 56 57 58 59"; got != want {
			t.Errorf("kept %s, want %s", got, want)
		}
	}
	if err := db.ThinAnchors(t.Context(), tenant, now.AddDate(10, 0, 0), nil); err != nil {
		t.Fatal(err)
	}
	if got, want := sizes(s, "default"), "14 19 29 41 59"; got != want {
		t.Errorf("ten years on, kept %s, want %s", got, want)
	}
	if got := sizes(s, "other"); got != untouched {
		t.Errorf("another tenant's anchors became %s", got)
	}
}

func TestAReplicaKeepsTheLastAnchorBeforeARevocation(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	from := time.Now().AddDate(0, 0, -10).Truncate(time.Hour)
	fill(s, 100, from, time.Minute)

	keyring := must(attest.ParseKeyring(must(s.Config.Store.Keyring.Marshal())))
	if err := keyring.Revoke(keyring.Add(from), from.Add(210*time.Second)); err != nil {
		t.Fatal(err)
	}
	s.Replica(with(newAuthority(t, nil)), func(c *node.Config) { c.Store.Keyring = keyring })
	var kept []string
	await(t, "old anchors to be thinned out", func() bool {
		kept = s.SQL(`SELECT size FROM anchors WHERE size >= 100 ORDER BY size`)
		return len(kept) < 10
	})
	if want := []string{"103", "109"}; !slices.Equal(kept, want) {
		t.Errorf("kept %s, want %s", kept, want)
	}
}
