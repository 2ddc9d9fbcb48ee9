package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"certd/internal/canon"
)

type client struct{ url, secret string }

// A refusedError is a problem that certd replied with.
type refusedError struct {
	status          int
	request, detail string
}

func (e *refusedError) Error() string {
	return fmt.Sprintf("%s was refused with status %d: %s", e.request, e.status, e.detail)
}

func hasStatus(err error, status int) bool {
	refused, ok := errors.AsType[*refusedError](err)
	return ok && refused.status == status
}

func (c client) call(ctx context.Context, method, path string, body []byte) (canon.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return canon.Value{}, err
	}
	request.Header.Set("Authorization", "Bearer "+c.secret)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return canon.Value{}, fmt.Errorf("reach certd (start it with `certd serve`, or give --url): %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	if err != nil || response.StatusCode == http.StatusNoContent {
		return canon.Value{}, err
	}
	reply, err := canon.Parse(data)
	switch {
	case err != nil:
		return reply, fmt.Errorf("%s did not answer as certd does (status %d); check --url", c.url, response.StatusCode)
	case response.StatusCode >= http.StatusMultipleChoices:
		return canon.Value{}, &refusedError{response.StatusCode, method + " " + path, reply.Get("detail").Text()}
	}
	return reply, nil
}
