package notary

import (
	"context"
	"crypto/hmac"
	"fmt"
	"strings"
	"time"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/refusal"
)

// SessionTime is how long a sign-in to the console lasts.
const SessionTime = 8 * time.Hour

const sessionClaim = "%d.%d.%s" // the tenant, the expiry and the key's id

var errNoSession = refusal.Unauthorized.New("the session has ended; sign in again")

// OpenSession returns a token that stands for a key in the console. It holds
// no secret and is stored nowhere, so every replica accepts it.
func (n *Notary) OpenSession(key *auth.Key) string {
	claim := fmt.Sprintf(sessionClaim, key.Tenant.ID, n.Now().Add(SessionTime).Unix(), key.ID)
	return claim + "~" + attest.Encode(n.keyring.MAC("session", []byte(claim)))
}

// Session returns the key behind a token, while both are live.
func (n *Notary) Session(ctx context.Context, token string) (*auth.Key, error) {
	claim, given, _ := strings.Cut(token, "~")
	mac := n.keyring.MAC("session", []byte(claim))
	if !hmac.Equal([]byte(given), []byte(attest.Encode(mac))) {
		return nil, errNoSession
	}
	var tenant auth.Tenant
	var expiry int64
	var id string
	if _, err := fmt.Sscanf(claim, sessionClaim, &tenant.ID, &expiry, &id); err != nil || n.Now().Unix() >= expiry {
		return nil, errNoSession
	}
	// The key is cached under the MAC itself. Under a hash of the token, the token would work as an API key.
	return n.liveKey(canon.Digest(mac), func() (*auth.Key, error) { return n.store.KeyByID(ctx, tenant, id) })
}
