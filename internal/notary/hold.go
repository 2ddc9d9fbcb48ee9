package notary

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"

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
	// SubjectDigest is all that the log has of a subject, since events are never erased.
	SubjectDigest string
}

// write adds the hold's members to an open object. A subject goes by its digest where it is not known.
func (h Hold) write(w *canon.Writer) {
	w.String("id", h.ID)
	w.String("reason", h.Reason)
	w.String("principal", h.Principal)
	w.String("createdAt", h.CreatedAt)
	w.Int("logIndex", h.Position)
	if len(h.Hashes) > 0 {
		w.BeginArray("hashes")
		for _, hash := range h.Hashes {
			w.Digest("", hash)
		}
		w.EndArray()
	}
	if w.Optional("subject", h.Subject); h.Subject == "" {
		w.Optional("subjectDigest", h.SubjectDigest)
	}
	w.Optional("workflowId", h.WorkflowID)
	w.Optional("appId", h.AppID)
}

// JSON describes the hold.
func (h Hold) JSON() canon.Value {
	var w canon.Writer
	w.BeginObject("")
	h.write(&w)
	w.EndObject()
	return w.Value()
}

// readHold reverses write, for a hold that the log's head vouches for.
func readHold(data []byte) Hold {
	v, _ := canon.Parse(data)
	text := func(name string) string { return v.Get(name).Text() }
	h := Hold{ID: text("id"), Principal: text("principal"), CreatedAt: text("createdAt"), SubjectDigest: text("subjectDigest"),
		Selection: intake.Selection{Reason: text("reason"), WorkflowID: text("workflowId"), AppID: text("appId")}}
	h.Position, _ = v.Get("logIndex").Int()
	for _, s := range v.Get("hashes").Texts() {
		hash, _ := canon.ParseDigest(s)
		h.Hashes = append(h.Hashes, hash)
	}
	return h
}

func readHolds(ctx context.Context, r store.Reader, t auth.Tenant) (holds []Hold, err error) {
	controls, err := r.Controls(ctx, t)
	for name, data := range controls {
		if id, isHold := strings.CutPrefix(name, holdControl); isHold {
			h := readHold(data)
			h.Subject = string(controls[subjectControl+id])
			holds = append(holds, h)
		}
	}
	return holds, err
}

func (n *Notary) subjectDigest(t auth.Tenant, subject string) string {
	if subject == "" {
		return ""
	}
	return "hmac-sha256:" + hex.EncodeToString(n.keyring.MAC("held subject", []byte(t.Name), []byte(subject)))
}

// PlaceHold places a legal hold. Erasures take the same lock, so once this returns, none can take what it selects.
// It reports whether the hold matches anything yet, since one with a typing error would look like any other.
func (n *Notary) PlaceHold(ctx context.Context, key *auth.Key, s intake.Selection) (h Hold, matches bool, err error) {
	if err := key.Need(auth.Admin, ""); err != nil {
		return h, false, err
	}
	if matches, err = n.selects(ctx, key.Tenant, s); err != nil {
		return h, false, err
	}
	h = Hold{Selection: s, Principal: key.Name, CreatedAt: cer.FormatTime(n.Now()), SubjectDigest: n.subjectDigest(key.Tenant, s.Subject)}
	h.ID = "hold_" + strings.ToLower(rand.Text()[:16])
	err = n.store.Exclusively(ctx, key.Tenant, func(_ context.Context, tx *store.Tx) (*store.Write, error) {
		h.Position = tx.Size
		logged := h
		logged.Subject = ""
		write, err := n.event(n.actor(key), holdPlaced, "", logged.write)
		if err == nil && s.Subject != "" {
			write.Controls[subjectControl+h.ID] = []byte(s.Subject)
		}
		return write, err
	})
	return h, matches, err
}

// selects reports whether something stored has what a hold names, or for hashes each of them.
func (n *Notary) selects(ctx context.Context, t auth.Tenant, s intake.Selection) (bool, error) {
	if len(s.Hashes) > 0 {
		targets, err := n.store.Targets(ctx, t, s.Hashes)
		return len(targets) == len(s.Hashes), err
	}
	filter := store.RecordFilter{Subject: s.Subject, WorkflowID: s.WorkflowID, Facet: store.Facet{AppID: s.AppID}}
	records, err := n.store.Records(ctx, t, store.SeeAll, filter, store.FirstPage(1))
	if err != nil || len(records) > 0 || s.WorkflowID == "" {
		return len(records) > 0, err
	}
	rows, err := n.store.WorkflowsByKey(ctx, t, []store.Key{n.store.WorkflowKey(t, s.WorkflowID)})
	return len(rows) > 0, err
}

// ReleaseHold ends a legal hold.
func (n *Notary) ReleaseHold(ctx context.Context, key *auth.Key, id string) error {
	if err := key.Need(auth.Admin, ""); err != nil {
		return err
	}
	return n.store.Exclusively(ctx, key.Tenant, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
		controls, err := tx.Controls(ctx, key.Tenant)
		if controls[holdControl+id] == nil || err != nil {
			return nil, cmp.Or(err, notFound("hold"))
		}
		return n.event(n.actor(key), holdReleased, "", readHold(controls[holdControl+id]).write)
	})
}

// Holds lists the holds in force, newest first.
func (n *Notary) Holds(ctx context.Context, key *auth.Key) ([]Hold, error) {
	if err := key.Need(auth.Admin, ""); err != nil {
		return nil, err
	}
	holds, err := readHolds(ctx, n.store.Reader, key.Tenant)
	slices.SortFunc(holds, func(a, b Hold) int { return cmp.Compare(b.Position, a.Position) })
	return holds, err
}

// held reports whether a hold selects a record or a project.
type held func(hash canon.Digest, subject, workflowID, appID string) bool

func (n *Notary) held(ctx context.Context, r store.Reader, t auth.Tenant) (held, error) {
	holds, err := readHolds(ctx, r, t)
	hashes, subjects, workflows, apps := map[canon.Digest]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, hold := range holds {
		for _, hash := range hold.Hashes {
			hashes[hash] = true
		}
		subjects[hold.SubjectDigest], workflows[hold.WorkflowID], apps[hold.AppID] = true, true, true
	}
	// A hold selects by one field, and its empty ones select nothing.
	subjects[""], workflows[""], apps[""] = false, false, false
	return func(hash canon.Digest, subject, workflowID, appID string) bool {
		return hashes[hash] || subjects[n.subjectDigest(t, subject)] || workflows[workflowID] || apps[appID]
	}, err
}
