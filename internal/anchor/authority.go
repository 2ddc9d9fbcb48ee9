package anchor

import (
	"context"
	"crypto/rand"
	"errors"
	"math/big"
	"net/http"
	"strings"

	"github.com/digitorus/timestamp"

	"certd/internal/store"
	"certd/internal/translog"
)

// ask speaks RFC 3161 over HTTP. The stamp carries the authority's certificates, so a verifier needs only a root.
func (a Authority) ask(ctx context.Context, r *request) (voucher, error) {
	nonce, err := rand.Int(rand.Reader, new(big.Int).Lsh(big.NewInt(1), 64))
	if err != nil {
		return voucher{}, err
	}
	query, err := timestamp.CreateRequest(strings.NewReader(r.Body()), &timestamp.RequestOptions{Certificates: true, Nonce: nonce})
	if err != nil {
		return voucher{}, err
	}
	status, reply, err := post(ctx, a.URL, "application/timestamp-query", query)
	if err != nil {
		return voucher{}, err
	}
	if status != http.StatusOK {
		return voucher{}, unexpected(status)
	}
	// CheckStamp comes first, since it refuses what would make the parser run away.
	at, err := r.CheckStamp(reply, a.Roots)
	if err != nil {
		return voucher{}, err
	}
	if stamp, err := timestamp.ParseResponse(reply); err != nil || stamp.Nonce == nil || stamp.Nonce.Cmp(nonce) != 0 {
		return voucher{}, errors.New("its stamp does not repeat the request's nonce")
	}
	return voucher{at, func(anchor *store.Anchor) error {
		anchor.Stamp = reply
		return nil
	}}, nil
}

func (a Authority) vouches(anchor store.Anchor, c translog.Checkpoint) bool {
	_, err := c.CheckStamp(anchor.Stamp, a.Roots)
	return err == nil
}
