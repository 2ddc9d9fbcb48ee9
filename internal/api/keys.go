package api

import (
	"net/http"
	"time"

	"certd/internal/auth"
	"certd/internal/cer"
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

func (a *api) listKeys(c *web.Call) error {
	keys, err := a.Keys(c.Context(), c.Key)
	// No key is ever removed, so each keeps its place from the end.
	return sendPageOf(c, keys, err, func(i int) int64 { return int64(len(keys) - 1 - i) }, viewKey)
}

func (a *api) revokeKey(c *web.Call) error {
	id, err := c.IDParam()
	if err != nil {
		return err
	}
	if err := a.RevokeKey(c.Context(), c.Key, id); err != nil {
		return err
	}
	c.WriteHeader(http.StatusNoContent)
	return nil
}
