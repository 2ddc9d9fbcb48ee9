package anchor

import (
	"context"
	"crypto/rand"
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
	at, err := r.CheckFreshStamp(reply, a.Roots, nonce)
	if err != nil {
		return voucher{}, err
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
