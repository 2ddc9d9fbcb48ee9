package api

import (
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/canon"
	"certd/internal/intake"
	"certd/internal/notary"
	"certd/internal/web"
)

type erasureView struct {
	DryRun        bool           `json:"dryRun"`
	Erased        []canon.Digest `json:"erased"`
	Workflows     int            `json:"workflows"`
	Held          []canon.Digest `json:"held"`
	Events        []canon.Digest `json:"events"`
	Kept          []canon.Digest `json:"kept,omitempty"`
	Damaged       []canon.Digest `json:"damaged,omitempty"`
	AlreadyErased []canon.Digest `json:"alreadyErased,omitempty"`
	Unknown       []canon.Digest `json:"unknown,omitempty"`
}

func (a *api) erase(c *web.Call) error {
	request, err := decode(c, a.Limits.RecordBytes, a.Limits.Erasure)
	if err != nil {
		return err
	}
	e, err := a.Erase(c.Context(), c.Key, request)
	if err != nil {
		return err
	}
	return c.JSON(statusOf(len(e.Events) > 0), erasureView{request.DryRun, e.Erased, e.Workflows, e.Held, e.Events, e.Kept, e.Damaged, e.Gone, e.Unknown})
}

func (a *api) putRetention(c *web.Call) error {
	data, err := c.Text(a.Limits.RecordBytes)
	if err != nil {
		return err
	}
	retention, confirm, err := a.Limits.Retention(data)
	if err != nil {
		return err
	}
	count, err := a.SetRetention(c.Context(), c.Key, retention, confirm)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, struct {
		intake.Retention
		WouldErase int `json:"wouldErase"`
	}{retention, count})
}

func (a *api) getRetention(c *web.Call) error {
	retention, err := a.Retention(c.Context(), c.Key)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, retention)
}

func (a *api) placeHold(c *web.Call) error {
	selection, err := decode(c, a.Limits.RecordBytes, a.Limits.Hold)
	if err != nil {
		return err
	}
	hold, matches, err := a.PlaceHold(c.Context(), c.Key, selection)
	if err != nil {
		return err
	}
	return c.Send(http.StatusCreated, jsonType, hold.JSON().With("matchesNow", strconv.AppendBool(nil, matches)))
}

func (a *api) listHolds(c *web.Call) error {
	holds, err := a.Holds(c.Context(), c.Key)
	return sendPageOf(c, holds, err, func(i int) int64 { return holds[i].Position }, func(h notary.Hold) jsontext.Value { return h.JSON().Bytes() })
}

func (a *api) releaseHold(c *web.Call) error {
	if err := a.ReleaseHold(c.Context(), c.Key, c.Param("id")); err != nil {
		return err
	}
	c.WriteHeader(http.StatusNoContent)
	return nil
}
