package api

import (
	"net/http"

	"filippo.io/torchwood"

	"certd/internal/cer"
	"certd/internal/refusal"
	"certd/internal/web"
)

type anchorView struct {
	Size     int64  `json:"size"`
	At       string `json:"at"`
	Cosigned bool   `json:"cosigned"`
	Stamped  bool   `json:"stamped"`
}

func (a *api) getLog(c *web.Call) error {
	log, err := a.Log(c.Context(), c.Key)
	if err != nil {
		return err
	}
	view := struct {
		Origin      string      `json:"origin"`
		VerifierKey string      `json:"verifierKey"`
		Size        int64       `json:"size"`
		Anchor      *anchorView `json:"anchor,omitzero"`
	}{Origin: log.Origin.String(), VerifierKey: log.VerifierKey, Size: log.N}
	if anchor := log.Anchor; anchor != nil {
		view.Anchor = &anchorView{anchor.Size, cer.FormatTime(anchor.At), anchor.Cosigned, anchor.Stamp != nil}
	}
	return c.JSON(http.StatusOK, view)
}

func (a *api) getCheckpoint(c *web.Call) error {
	checkpoint, err := a.Checkpoint(c.Context(), c.Key, c.Param("tenant"))
	if err != nil {
		return err
	}
	return c.Send(http.StatusOK, "text/plain; charset=utf-8", checkpoint.Note)
}

func (a *api) getTile(c *web.Call) error {
	tile, err := torchwood.ParseTilePath("tile/" + c.Param("*"))
	if err != nil {
		return refusal.NotFound.New("this is not the path of a tile")
	}
	data, err := a.Tile(c.Context(), c.Key, c.Param("tenant"), tile)
	if err != nil {
		return err
	}
	// Not immutable: after a restore, a restarted log gives the lost positions to other entries.
	c.Header().Set("Cache-Control", "private, max-age=300")
	return c.Send(http.StatusOK, "application/octet-stream", data)
}
