package notary

import (
	"context"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/action"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/store"
	"certd/internal/translog"
	"certd/internal/verify"
)

// KeepLog lets a tenant's log go on under its origin, after its database was moved with nothing lost.
func (n *Notary) KeepLog(ctx context.Context, tenant string) error {
	t, err := n.tenant(ctx, tenant)
	if err != nil {
		return err
	}
	return n.store.KeepLog(ctx, t)
}

// RestartLog goes on with a tenant's log under a new origin, after a restore from backup, so that two
// histories are never signed under one name. It ends the open actions, which may have gone further in the lost one.
func (n *Notary) RestartLog(ctx context.Context, tenant string) (translog.Checkpoint, error) {
	t, err := n.tenant(ctx, tenant)
	if err != nil {
		return translog.Checkpoint{}, err
	}
	by := actor{t, auth.Node, n.Now()}
	events := map[canon.Digest]bool{}
	checkpoint, err := n.store.RestartLog(ctx, t, store.Restart{
		Epoch: by.at.Unix(), // a counter would repeat if one backup were restored twice
		Replay: func(ctx context.Context, r store.Reader, e *store.Entry) (store.Controls, error) {
			receipt, err := n.checkedReceipt(t.Name, e)
			if err != nil || !receipt.Get("kind").Is(string(cer.Event)) {
				return nil, err
			}
			if events[e.Hash] {
				return nil, tampered(e, "is a copy of an earlier event")
			}
			events[e.Hash] = true
			if e, err = r.Entry(ctx, t, e.Hash); err != nil {
				return nil, err
			}
			record, err := checkedRecord(e)
			return effectOf(record), err
		},
		Event: func(previous translog.Checkpoint, kept tlog.Tree, next translog.Origin) (*store.Write, error) {
			return n.event(by, verify.RestartEvent, "", func(w *canon.Writer) {
				w.String("origin", next.String())
				w.Int("keptEntries", kept.N)
				w.String("keptRoot", kept.Hash.String())
				w.Nullable("previousCheckpoint", string(previous.Note))
			})
		},
	})
	if err != nil {
		return checkpoint, err
	}
	if err := n.endActions(ctx, t, n.Now().Add(2*action.MaxLife), (*Action).Abandon); err != nil {
		return checkpoint, fmt.Errorf("the log goes on as %s, but not every open action could be ended: %w", checkpoint.Origin, err)
	}
	return checkpoint, nil
}
