package api

import (
	"net/http"
	"slices"
	"time"

	"certd/internal/auth"
	"certd/internal/cer"
	"certd/internal/refusal"
	"certd/internal/web"
)

type keyView struct {
	ID           string            `json:"id"`
	Name         string            `json:"name"`
	Key          string            `json:"key,omitempty"`
	Capabilities auth.Capabilities `json:"capabilities"`
	Root         string            `json:"root"`
	MadeBy       string            `json:"madeBy"`
	CreatedAt    string            `json:"createdAt"`
	ExpiresAt    string            `json:"expiresAt,omitempty"`
	RevokedAt    string            `json:"revokedAt,omitempty"`
}

func optionalTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return cer.FormatTime(t)
}

func viewKey(k *auth.Key) keyView {
	return keyView{ID: k.ID, Name: k.Name, Capabilities: k.Capabilities, Root: k.Root(), MadeBy: k.MadeBy,
		CreatedAt: cer.FormatTime(k.CreatedAt), ExpiresAt: optionalTime(k.ExpiresAt), RevokedAt: optionalTime(k.RevokedAt)}
}

func (a *api) createKey(c *web.Call) error {
	if err := c.Key.NeedAny(auth.Admin, auth.Delegate); err != nil {
		return err
	}
	request, err := decode(c, a.Limits.RecordBytes, a.Limits.Key)
	if err != nil {
		return err
	}
	key, secret, err := a.CreateKey(c.Context(), c.Key, request)
	if err != nil {
		return err
	}
	view := viewKey(key)
	view.Key = secret
	return c.JSON(http.StatusCreated, view)
}

// sendPageOf pages through a short list that is read whole, newest first, and only grows.
func sendPageOf[Row, Item any](c *web.Call, read func() ([]Row, error), view func(Row) Item) error {
	q := c.Query()
	page := q.Page()
	if err := q.Close(); err != nil {
		return err
	}
	rows, err := read()
	if err != nil {
		return err
	}
	var positions []int64
	for position := page.Start; position < min(page.End, int64(len(rows))); position++ {
		positions = append(positions, position)
	}
	if !page.Ascending {
		slices.Reverse(positions)
	}
	positions, next := web.Cut(page, positions, func(position int64) int64 { return position })
	return sendList(c, positions, next, func(position int64) Item { return view(rows[len(rows)-1-int(position)]) })
}

func (a *api) listKeys(c *web.Call) error {
	return sendPageOf(c, func() ([]*auth.Key, error) { return a.Keys(c.Context(), c.Key) }, viewKey)
}

func (a *api) revokeKey(c *web.Call) error {
	if fault := a.Limits.CheckName(c.Param("id")); fault != "" {
		return refusal.Invalid.New("the id in the path %s", fault)
	}
	if err := a.RevokeKey(c.Context(), c.Key, c.Param("id")); err != nil {
		return err
	}
	c.WriteHeader(http.StatusNoContent)
	return nil
}
