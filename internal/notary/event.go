package notary

import (
	"bytes"
	"context"
	"fmt"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/store"
	"certd/internal/verify"
)

// The events that govern a tenant, and the names of the controls that they set.
const (
	policyChanged    = "policy.changed"
	retentionChanged = "retention.changed"
	holdPlaced       = "hold.placed"
	holdReleased     = "hold.released"
	keyRevoked       = "key.revoked"

	policyControl    = "policy"
	retentionControl = "retention"
	holdControl      = "hold "
	// A hold works by its subject's digest. The subject is kept beside it to be shown, and is in no event.
	subjectControl = "subject of "
)

// effectOf returns how the record of an event changes the tenant's controls. Nothing
// else changes them, so they can be rebuilt from the log.
func effectOf(record canon.Value) store.Controls {
	output := record.Get("snapshot").Get("output")
	switch id := output.Get("id").Text(); record.Get("snapshot").Get("model").Text() {
	case policyChanged:
		return store.Controls{policyControl: output.Get("policy").Bytes()}
	case retentionChanged:
		return store.Controls{retentionControl: output.Get("retention").Bytes()}
	case holdPlaced:
		return store.Controls{holdControl + id: output.Bytes()}
	case holdReleased:
		return store.Controls{holdControl + id: nil, subjectControl + id: nil}
	case keyRevoked:
		return store.Controls{store.Revocation(output.Get("name").Text()): []byte(record.Get("createdAt").Text())}
	case verify.RestartEvent:
		// The holds that were placed after a backup are lost with it, so nothing expires until an admin says so again.
		return store.Controls{retentionControl: nil}
	}
	return nil
}

// eventDraft is the record of something that certd did or saw, with details as its output.
func eventDraft(kind cer.Kind, event string, details cer.Data) cer.Draft {
	d := cer.Draft{Kind: kind, Prompt: event, Input: cer.Content{Data: cer.Data{Value: canon.Text(event)}}, Output: cer.Content{Data: details}}
	d.Provider, d.Model = auth.Node, event
	return d
}

// event returns the write that records something that certd did of its own accord. describe adds the members that say what.
func (n *Notary) event(by actor, event, appID string, describe func(*canon.Writer)) (*store.Write, error) {
	var w canon.Writer
	w.BeginObject("")
	describe(&w)
	w.EndObject()
	d := eventDraft(cer.Event, event, cer.Data{Value: w.Value()})
	d.AppID = appID
	record, err := n.seal(by, d)
	if err != nil {
		return nil, fmt.Errorf("record the event %s: %w", event, err)
	}
	sealed, err := canon.Parse(record.JSON)
	return &store.Write{Entries: []*store.Entry{n.issue(by, record, cer.Event, event)}, Controls: effectOf(sealed)}, err
}

// setControl logs an event that sets a control to canonical JSON, unless that is what it holds.
func (n *Notary) setControl(ctx context.Context, key *auth.Key, event, name string, body []byte, more func(*canon.Writer)) error {
	return n.store.Exclusively(ctx, key.Tenant, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
		controls, err := tx.Controls(ctx, key.Tenant)
		if err != nil || bytes.Equal(controls[name], body) {
			return &store.Write{}, err
		}
		return n.event(n.actor(key), event, "", func(w *canon.Writer) {
			w.Raw(name, body)
			more(w)
		})
	})
}
