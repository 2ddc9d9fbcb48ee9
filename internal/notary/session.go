package notary

import (
	"context"
	"crypto/hmac"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/refusal"
)

// SessionTime is how long a sign-in to the console lasts.
const SessionTime = 8 * time.Hour

const sessionClaim = "%d.%d.%d.%s" // the tenant, the expiry, a nonce and the key's id

var errNoSession = refusal.Unauthorized.New("the session has ended; sign in again")

type session struct {
	tenant auth.Tenant
	expiry int64
	keyID  string
	// digest is not the token's MAC, so the database never learns a token.
	digest []byte
}

// OpenSession returns a token that stands for a key in the console. It holds
// no secret and is stored nowhere, so every replica accepts it.
func (n *Notary) OpenSession(key *auth.Key) string {
	return n.sessionToken(fmt.Sprintf(sessionClaim, key.Tenant.ID, n.Now().Add(SessionTime).Unix(), rand.Uint64(), key.ID))
}

func (n *Notary) sessionToken(claim string) string {
	return claim + "~" + attest.Encode(n.keyring.MAC("session", []byte(claim)))
}

func (n *Notary) readSession(token string) (s session, live bool) {
	claim, _, _ := strings.Cut(token, "~")
	_, err := fmt.Sscanf(claim, sessionClaim, &s.tenant.ID, &s.expiry, new(uint64), &s.keyID)
	s.digest = n.keyring.MAC("session digest", []byte(claim))
	return s, err == nil && hmac.Equal([]byte(token), []byte(n.sessionToken(claim))) && n.Now().Unix() < s.expiry
}

// Session returns the key behind a token, while both are live.
func (n *Notary) Session(ctx context.Context, token string) (*auth.Key, error) {
	s, live := n.readSession(token)
	if !live {
		return nil, errNoSession
	}
	// Were the key cached under a plain hash of the token, the token would work as an API key.
	return n.liveKey(canon.Digest(s.digest), func() (*auth.Key, error) { return n.store.KeyBySession(ctx, s.tenant, s.keyID, s.digest) })
}

// EndSession ends a token, and so every copy of it.
func (n *Notary) EndSession(ctx context.Context, token string) error {
	s, live := n.readSession(token)
	if !live {
		return nil
	}
	defer n.keys.Remove(canon.Digest(s.digest))
	return n.store.EndSession(ctx, s.tenant, s.digest, n.Now(), time.Unix(s.expiry, 0))
}
