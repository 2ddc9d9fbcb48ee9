package notary

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/store"
)

// A Hold keeps what it selects from being erased, now and as more arrives.
type Hold struct {
	intake.Selection
	ID                   string
	Principal, CreatedAt string
	// Position is that of the event that placed it.
	Position int64
}

// write adds the hold's members to an open object, with subject written as given.
func (h Hold) write(w *canon.Writer, subjectName, subject string) {
	w.String("id", h.ID)
	w.String("reason", h.Reason)
	w.String("principal", h.Principal)
	w.String("createdAt", h.CreatedAt)
	w.Int("logIndex", h.Position)
	w.Strings("hashes", digestStrings(h.Hashes))
	w.Optional(subjectName, subject)
	w.Optional("workflowId", h.WorkflowID)
	w.Optional("appId", h.AppID)
}

// JSON describes the hold.
func (h Hold) JSON() []byte {
	var w canon.Writer
	w.BeginObject("")
	h.write(&w, "subject", h.Subject)
	w.EndObject()
	return w.Bytes()
}

func digestStrings(hashes []canon.Digest) []string {
	texts := make([]string, len(hashes))
	for i, hash := range hashes {
		texts[i] = hash.String()
	}
	return texts
}

func readHold(data []byte) (Hold, error) {
	v, err := canon.Parse(data)
	if err != nil {
		return Hold{}, fmt.Errorf("a hold is unreadable: %w", store.ErrTampered)
	}
	text := func(name string) string { return v.Get(name).Text() }
	h := Hold{ID: text("id"), Principal: text("principal"), CreatedAt: text("createdAt"),
		Selection: intake.Selection{Reason: text("reason"), Subject: text("subject"), WorkflowID: text("workflowId"), AppID: text("appId")}}
	h.Position, _ = v.Get("logIndex").Int()
	for _, s := range v.Get("hashes").Texts() {
		hash, _ := canon.ParseDigest(s)
		h.Hashes = append(h.Hashes, hash)
	}
	return h, nil
}

func readHolds(ctx context.Context, r store.Reader, t auth.Tenant) ([]Hold, error) {
	rows, err := r.Holds(ctx, t)
	holds := make([]Hold, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		holds[i], err = readHold(rows[i])
	}
	return holds, err
}

// logHold records an event about a hold. Events are never erased, so a subject appears only as a keyed digest.
func (n *Notary) logHold(key *auth.Key, event string, h Hold) (*store.Write, error) {
	digest := ""
	if h.Subject != "" {
		digest = "hmac-sha256:" + hex.EncodeToString(n.keyring.MAC("held subject", []byte(key.Tenant.Name), []byte(h.Subject)))
	}
	return n.logEvent(n.actor(key), event, func(w *canon.Writer) { h.write(w, "subjectDigest", digest) })
}

// PlaceHold places a legal hold. Erasures take the same lock, so once this returns, none can take what it selects.
func (n *Notary) PlaceHold(ctx context.Context, key *auth.Key, s intake.Selection) (Hold, error) {
	if err := key.Need(auth.Admin, ""); err != nil {
		return Hold{}, err
	}
	h := Hold{Selection: s, Principal: key.Name, CreatedAt: cer.FormatTime(n.Now())}
	err := n.store.Exclusively(ctx, key.Tenant, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
		h.ID, h.Position = "hold_"+strconv.FormatInt(tx.Size, 10), tx.Size
		if err := tx.AddHold(ctx, h.ID, h.JSON()); err != nil {
			return nil, err
		}
		return n.logHold(key, "hold.placed", h)
	})
	return h, err
}

// ReleaseHold ends a legal hold.
func (n *Notary) ReleaseHold(ctx context.Context, key *auth.Key, id string) error {
	if err := key.Need(auth.Admin, ""); err != nil {
		return err
	}
	if n.Limits.CheckName(id) != "" {
		return notFound("hold")
	}
	return n.store.Exclusively(ctx, key.Tenant, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
		data, err := tx.RemoveHold(ctx, id)
		if err != nil {
			return nil, orNotFound(err, "hold")
		}
		h, _ := readHold(data) // releasing is also the way to be rid of a damaged one
		h.ID = id
		return n.logHold(key, "hold.released", h)
	})
}

// Holds lists the holds in force, newest first.
func (n *Notary) Holds(ctx context.Context, key *auth.Key) ([]Hold, error) {
	if err := key.Need(auth.Admin, ""); err != nil {
		return nil, err
	}
	holds, err := readHolds(ctx, n.store.Reader, key.Tenant)
	slices.SortFunc(holds, func(a, b Hold) int { return int(b.Position - a.Position) })
	return holds, err
}

// held is all that a tenant's holds select.
type held struct {
	hashes                    map[canon.Digest]bool
	subjects, workflows, apps map[string]bool
}

func heldBy(holds []Hold) held {
	h := held{map[canon.Digest]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, hold := range holds {
		for _, hash := range hold.Hashes {
			h.hashes[hash] = true
		}
		h.subjects[hold.Subject], h.workflows[hold.WorkflowID], h.apps[hold.AppID] = true, true, true
	}
	// A hold selects by one field, and its empty ones select nothing.
	h.subjects[""], h.workflows[""], h.apps[""] = false, false, false
	return h
}

func (h held) covers(hash canon.Digest, subject, workflowID, appID string) bool {
	return h.hashes[hash] || h.subjects[subject] || h.workflows[workflowID] || h.apps[appID]
}
