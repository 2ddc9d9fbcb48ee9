package anchor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"certd/internal/release"
	"certd/internal/store"
	"certd/internal/translog"
)

// A peer is a witness or a time-stamp authority.
type peer interface {
	Name() string
	// ask has the peer vouch for a checkpoint, and checks its answer.
	ask(context.Context, *request) (voucher, error)
	// vouches reports whether a stored anchor already holds the peer's word for a checkpoint.
	vouches(store.Anchor, translog.Checkpoint) bool
}

// A request is one checkpoint on its way to one peer.
type request struct {
	translog.Checkpoint
	prover *translog.Prover
	// known is the size at which a witness is thought to be. The witness corrects it.
	known int64
}

// A voucher is a peer's word that it saw a checkpoint at some time.
type voucher struct {
	at    time.Time
	addTo func(*store.Anchor) error
}

// The bounds of one exchange with a peer.
const (
	replyTime  = 10 * time.Second
	replyBytes = 64 << 10
)

// client follows no redirect: only the operator chooses whom certd calls.
var client = &http.Client{Timeout: replyTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func post(ctx context.Context, to *url.URL, contentType string, body []byte) (status int, reply []byte, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	r.Header.Set("Content-Type", contentType)
	r.Header.Set("User-Agent", release.Name)
	response, err := client.Do(r)
	if err != nil {
		return 0, nil, errors.Unwrap(err) // without the URL, which may hold a token
	}
	defer response.Body.Close()
	if reply, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, replyBytes)); err != nil {
		return 0, nil, fmt.Errorf("read a reply of at most %d KiB: %w", replyBytes>>10, err)
	}
	return response.StatusCode, reply, nil
}

func unexpected(status int) error {
	return fmt.Errorf("it answered %d %s", status, http.StatusText(status))
}
