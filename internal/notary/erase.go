package notary

import (
	"context"
	"errors"
	"slices"
	"time"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/store"
)

// erasePiece is how many hashes one erasure event lists, and so how many records one transaction erases.
const erasePiece = 1000

// An Erasure is what one request erased, or would erase.
type Erasure struct {
	// Erased has records and projects. Workflows counts those whose own text went, and Projects the finalized among them.
	Erased              []canon.Digest
	Workflows, Projects int
	// Held were left for a legal hold or an open action, Kept because they are
	// certd's own events, and Damaged because they are not as certd stored them.
	Held, Kept, Damaged []canon.Digest
	// Of the hashes asked for, Gone were erased before and Unknown were never stored.
	Gone, Unknown []canon.Digest
	// Events are the records that say what was erased.
	Events []canon.Digest
}

// An erasing works through a selection in pieces, each whole in itself, so that it can be repeated after a crash.
type erasing struct {
	*Notary
	tenant            auth.Tenant
	principal, reason string
	dryRun            bool
	// onlyEmpty leaves a named workflow that has a record, which it may have got since it was picked.
	onlyEmpty bool
	// still, if set, is asked under the lock whether to go on.
	still func(context.Context, store.Reader) error
	// after, if set, is called after each piece.
	after func()

	result Erasure
	// going counts the records of each workflow that a dry run has passed over.
	going map[store.Key]int
	// spared are the workflows that keep a selected record for a hold, and finished those already dealt with.
	spared, finished map[store.Key]bool
}

func (n *Notary) erasing(t auth.Tenant, principal, reason string, dryRun bool) *erasing {
	return &erasing{Notary: n, tenant: t, principal: principal, reason: reason, dryRun: dryRun,
		going: map[store.Key]int{}, spared: map[store.Key]bool{}, finished: map[store.Key]bool{}}
}

// Erase removes the content of the selected records, and logs which.
func (n *Notary) Erase(ctx context.Context, key *auth.Key, request intake.Erasure) (Erasure, error) {
	if err := key.Need(auth.Erase, ""); err != nil {
		return Erasure{}, err
	}
	e := n.erasing(key.Tenant, key.Name, request.Reason, request.DryRun)
	var workflows []store.Key
	var err error
	switch {
	case request.Subject != "":
		if err = e.matching(ctx, store.SeeAll, store.RecordFilter{Subject: request.Subject}, nil); err == nil {
			workflows, err = n.store.WorkflowsAbout(ctx, key.Tenant, request.Subject)
		}
	case request.WorkflowID != "":
		workflows = []store.Key{n.store.WorkflowKey(key.Tenant, request.WorkflowID)}
		err = e.ofWorkflow(ctx, request.WorkflowID, workflows[0])
	default:
		workflows, err = e.named(ctx, request.Hashes)
	}
	if err == nil {
		err = e.workflows(ctx, workflows)
	}
	if err == nil && !e.dryRun && len(e.result.Events) == 0 {
		err = n.store.Commit(ctx, key.Tenant, &store.Write{}) // a repeat answers for an erasure that may not be durable yet
	}
	return e.result, err
}

// workflows erases the own text of workflows.
func (e *erasing) workflows(ctx context.Context, keys []store.Key) error {
	for some := range slices.Chunk(keys, erasePiece/10) {
		if err := e.piece(ctx, nil, some); err != nil {
			return err
		}
	}
	return nil
}

// matching erases the records that a filter finds, less those that skip picks.
func (e *erasing) matching(ctx context.Context, sight store.Sight, f store.RecordFilter, skip func(store.RecordSummary) bool) error {
	page := store.FirstPage(erasePiece)
	page.Ascending = true
	for {
		records, err := e.store.Records(ctx, e.tenant, sight, f, page)
		if err != nil || len(records) == 0 {
			return err
		}
		full := len(records) == page.Limit
		if page.Start = records[len(records)-1].Index + 1; skip != nil {
			records = slices.DeleteFunc(records, skip)
		}
		if err := e.piece(ctx, records, nil); err != nil || !full {
			return err
		}
	}
}

// ofWorkflow erases a workflow's steps, and the other records that name it.
func (e *erasing) ofWorkflow(ctx context.Context, id string, workflow store.Key) error {
	steps, err := e.store.Steps(ctx, e.tenant, workflow)
	if err != nil {
		return err
	}
	hashes := hashesOf(steps)
	if _, err := e.named(ctx, hashes); err != nil {
		return err
	}
	isStep := make(map[canon.Digest]bool, len(hashes))
	for _, hash := range hashes {
		isStep[hash] = true
	}
	return e.matching(ctx, store.SeeAll, store.RecordFilter{WorkflowID: id}, func(s store.RecordSummary) bool { return isStep[s.Hash] })
}

// named erases the records among hashes, and returns the workflows of the projects among them.
func (e *erasing) named(ctx context.Context, hashes []canon.Digest) (workflows []store.Key, err error) {
	seen := make(map[canon.Digest]bool, len(hashes))
	hashes = slices.DeleteFunc(slices.Clone(hashes), func(hash canon.Digest) bool {
		defer func() { seen[hash] = true }()
		return seen[hash]
	})
	for some := range slices.Chunk(hashes, erasePiece) {
		targets, err := e.store.Targets(ctx, e.tenant, some)
		if err != nil {
			return nil, err
		}
		var records []store.RecordSummary
		for _, t := range targets {
			switch delete(seen, t.Hash); {
			case t.Erased:
				e.result.Gone = append(e.result.Gone, t.Hash)
			case t.Workflow != nil:
				workflows = append(workflows, *t.Workflow)
			default:
				records = append(records, t.RecordSummary)
			}
		}
		if err := e.piece(ctx, records, nil); err != nil {
			return nil, err
		}
	}
	e.result.Unknown = slices.DeleteFunc(hashes, func(hash canon.Digest) bool { return !seen[hash] })
	return workflows, nil
}

// piece erases some records and some workflows' own text in one transaction.
func (e *erasing) piece(ctx context.Context, records []store.RecordSummary, workflows []store.Key) error {
	if e.after != nil {
		defer e.after()
	}
	records = slices.DeleteFunc(records, func(s store.RecordSummary) bool {
		if s.Kind == cer.Event {
			e.result.Kept = append(e.result.Kept, s.Hash)
		}
		return s.Kind == cer.Event
	})
	if len(records)+len(workflows) == 0 {
		return nil
	}
	if e.dryRun {
		_, err := e.choose(ctx, e.store.Reader, records, workflows)
		return err
	}

	began := time.Now()
	records, err := e.genuine(ctx, records)
	if err != nil {
		return err
	}
	err = e.store.Exclusively(ctx, e.tenant, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
		if e.still != nil {
			if err := e.still(ctx, tx.Reader); err != nil {
				return nil, err
			}
		}
		clear(e.going)
		chosen, err := e.choose(ctx, tx.Reader, records, workflows)
		if err != nil {
			return nil, err
		}
		return e.carryOut(ctx, tx, chosen)
	})
	if err == nil && len(records) >= erasePiece/2 {
		time.Sleep(time.Since(began) / 2) // a long erasure leaves the tenant's writers their share
	}
	return err
}

// genuine keeps the records whose search columns say what their signed content
// does. Else an edit to a column could make certd sign away any record.
func (e *erasing) genuine(ctx context.Context, records []store.RecordSummary) ([]store.RecordSummary, error) {
	byIndex, rest := make(map[int64]store.RecordSummary, len(records)), make([]int64, len(records))
	for i, s := range records {
		byIndex[s.Index], rest[i] = s, s.Index
	}
	slices.Sort(rest)
	records = records[:0]
	for len(rest) > 0 {
		var entries []*store.Entry
		var err error
		if entries, rest, err = e.store.EntryPage(ctx, e.tenant, rest); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if s := byIndex[entry.Index]; e.describes(s, entry) {
				records = append(records, s)
			} else if entry.Body != nil {
				e.result.Damaged = append(e.result.Damaged, s.Hash)
			}
		}
	}
	return records, nil
}

func (e *erasing) describes(s store.RecordSummary, entry *store.Entry) bool {
	body, errBody := checkedRecord(entry)
	receipt, errReceipt := e.checkedReceipt(e.tenant.Name, entry)
	record := cer.Read(body)
	return errors.Join(errBody, errReceipt) == nil && receipt.Get("kind").Is(string(s.Kind)) && receipt.Get("attestedAt").Is(cer.FormatTime(s.AttestedAt)) &&
		record.Subject == s.Subject && record.WorkflowID == s.WorkflowID && record.AppID == s.AppID
}
