package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"certd/internal/canon"
	"certd/internal/cer"
)

// The bounds on a server that is not trusted.
const (
	silence    = time.Minute
	maxRetries = 30
	maxReply   = 64 << 20
	maxProblem = 1 << 20
)

// A remote is the server under audit.
type remote struct {
	url, key string
	client   *retryablehttp.Client
}

func newRemote(url, key string) *remote {
	client := retryablehttp.NewClient()
	client.Logger, client.RetryMax, client.RetryWaitMax = nil, maxRetries, 10*time.Second
	client.CheckRetry, client.ErrorHandler = retriable, retryablehttp.PassthroughErrorHandler
	client.Backoff = func(least, most time.Duration, attempt int, reply *http.Response) time.Duration {
		return min(most, retryablehttp.DefaultBackoff(least, most, attempt, reply)) // whatever Retry-After says
	}
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	transport := client.HTTPClient.Transport.(*http.Transport)
	transport.ResponseHeaderTimeout, transport.MaxIdleConnsPerHost = silence, 8
	return &remote{url: url, key: key, client: client}
}

// A problem is a reply other than 200.
type problem struct {
	status int
	body   canon.Value
}

func (p *problem) Error() string {
	if detail := p.body.Get("detail"); detail.HasText() {
		return fmt.Sprintf("the server replied %d: %.600s", p.status, detail.Text())
	}
	return fmt.Sprintf("the server replied %d %s", p.status, http.StatusText(p.status))
}

// readProblem leaves the body to be read again.
func readProblem(reply *http.Response) *problem {
	// A server that stalls here is cut off, and then the status alone must do.
	wire := reply.Body
	defer wire.Close()
	defer time.AfterFunc(silence, func() { _ = wire.Close() }).Stop()
	data, _ := io.ReadAll(io.LimitReader(wire, maxProblem))
	reply.Body = io.NopCloser(bytes.NewReader(data))
	body, _ := canon.Parse(data)
	return &problem{reply.StatusCode, body}
}

// damage reports whether an error is the server's word that its own storage does not hold.
func damage(err error) bool {
	p, ok := errors.AsType[*problem](err)
	return ok && (p.body.Get("code").Is("STORAGE_DAMAGED") || p.body.Get("code").Is("LOG_UNTRUSTED"))
}

func statusOf(err error) int {
	if p, ok := errors.AsType[*problem](err); ok {
		return p.status
	}
	return 0
}

func retriable(ctx context.Context, reply *http.Response, err error) (bool, error) {
	if err != nil || (reply.StatusCode != http.StatusTooManyRequests && reply.StatusCode != http.StatusServiceUnavailable) {
		return false, nil
	}
	return !damage(readProblem(reply)), ctx.Err()
}

// A pacedBody fails a read that waits too long.
type pacedBody struct {
	io.Reader
	cancel context.CancelCauseFunc
}

func (b pacedBody) Read(p []byte) (int, error) {
	defer time.AfterFunc(silence, func() { b.cancel(errors.New("the server stopped sending")) }).Stop()
	return b.Reader.Read(p)
}

// stream gives use the body of a 200.
func (r *remote) stream(ctx context.Context, path string, use func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, r.url+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+r.key)
	reply, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		err = readProblem(reply)
	} else {
		err = use(pacedBody{reply.Body, cancel})
	}
	if err != nil {
		return fmt.Errorf("GET %s: %w", path, err)
	}
	return nil
}

func (r *remote) get(ctx context.Context, path string) (data []byte, err error) {
	err = r.stream(ctx, path, func(body io.Reader) error {
		if data, err = io.ReadAll(io.LimitReader(body, maxReply+1)); len(data) > maxReply {
			return fmt.Errorf("the reply has more than %d bytes", maxReply)
		}
		return err
	})
	return data, err
}

func (r *remote) json(ctx context.Context, path string) (canon.Value, error) {
	data, err := r.get(ctx, path)
	if err != nil {
		return canon.Value{}, err
	}
	v, err := canon.Parse(data)
	if err != nil {
		return v, fmt.Errorf("GET %s: the reply is not certd's JSON: %w", path, err)
	}
	return v, nil
}

// lines streams the first size entries, without proofs. It takes up a stream that broke off where that ended.
func (r *remote) lines(ctx context.Context, size int64) *feed[[][]byte] {
	return newFeed(ctx, func(ctx context.Context, send func([][]byte) error) error {
		for next, fruitless := int64(0), 0; ; fruitless++ {
			opened := false
			err := r.stream(ctx, fmt.Sprintf("/v1/export?format=jsonl&proof=false&fromIndex=%d&toIndex=%d", next, size), func(body io.Reader) error {
				opened = true
				return readBatches(body, canon.MaxSize, func(batch [][]byte) error {
					if next, fruitless = next+int64(len(batch)), 0; next > size {
						return errors.New("it has more lines than were asked for")
					}
					return send(batch)
				})
			})
			if err == nil || !opened || next > size || fruitless == 3 || ctx.Err() != nil {
				return err
			}
		}
	})
}

// A summary is an item of a list, with its position.
type summary struct {
	index int64
	canon.Value
}

// page returns up to limit items of a list, from a position on.
func (r *remote) page(ctx context.Context, list string, from int64, limit int) ([]summary, error) {
	path := fmt.Sprintf("%s?order=asc&limit=%d&cursor=%d", list, limit, from)
	reply, err := r.json(ctx, path)
	var items []summary
	for _, item := range reply.Get("items").Items() {
		index, ok := item.Get("logIndex").Int()
		if !ok || index < from {
			return nil, fmt.Errorf("GET %s: the item with logIndex %s is out of order", path, cer.Show(item.Get("logIndex")))
		}
		items, from = append(items, summary{index, item}), index
	}
	return items, err
}
