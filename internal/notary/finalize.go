package notary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/parallel"
	"certd/internal/project"
	"certd/internal/refusal"
	"certd/internal/store"
)

// A finalizing is the work of one request to finalize, kept between its tries.
type finalizing struct {
	*Notary
	key     *auth.Key
	row     *store.Workflow
	ending  intake.Ending
	records recordSet
	apps    []string
	// project is the entry that was made, or nil if the workflow turned out to be closed.
	project *store.Entry
}

// Finalize turns a workflow into a project bundle. The first call fixes the bundle, and later ones return it.
func (n *Notary) Finalize(ctx context.Context, key *auth.Key, id string, ending intake.Ending) (Package, error) {
	if err := key.NeedAny(auth.Seal); err != nil {
		return Package{}, err
	}
	row, err := n.workflow(ctx, key, id, func(appID, starter string) error {
		return cmp.Or(mayRead(key)(appID, starter), key.Need(auth.Seal, appID))
	})
	if err != nil {
		return Package{}, err
	}
	f := &finalizing{Notary: n, key: key, row: row, ending: ending, records: recordSet{}}
	write, err := f.prepare(ctx, n.store.Reader)
	if err == nil {
		err = n.store.Commit(ctx, key.Tenant, write)
	}
	if errors.Is(err, store.ErrConflict) {
		// A step got in first. Under the lock no other can, and only the new records are left to read.
		err = n.store.Exclusively(ctx, key.Tenant, func(ctx context.Context, tx *store.Tx) (*store.Write, error) {
			return f.prepare(ctx, tx.Reader)
		})
	}
	if err != nil {
		return Package{}, err
	}
	if f.project == nil {
		return n.projectOf(ctx, key, row.Key)
	}
	p, err := projectPackage(ctx, n.store.Reader, key.Tenant, f.project, f.records)
	p.Created = true
	return p, err
}

// projectOf returns the project that closed a workflow.
func (n *Notary) projectOf(ctx context.Context, key *auth.Key, workflow store.Key) (Package, error) {
	projects, err := n.store.ProjectsOf(ctx, key.Tenant, []store.Key{workflow})
	if err != nil {
		return Package{}, err
	}
	if projects[workflow] == nil {
		return Package{}, &ErasedError{}
	}
	return n.Project(ctx, key, projects[workflow].Hash, false)
}

// prepare returns the write that ends the workflow as it now stands, which is empty if it is closed.
func (f *finalizing) prepare(ctx context.Context, r store.Reader) (*store.Write, error) {
	f.project = nil
	steps, err := r.Steps(ctx, f.key.Tenant, f.row.Key)
	switch {
	case err != nil:
		return nil, err
	case len(steps) == 0:
		return nil, refusal.Invalid.New("the workflow has no steps; append one before you finalize it")
	case steps[len(steps)-1].Closes():
		return &store.Write{}, nil
	}
	if err := f.checkRecords(ctx, r, steps); err != nil {
		return nil, err
	}

	by, header := f.actor(f.key), settingsOf(f.row).Header
	header.CompletedAt = cmp.Or(f.ending.CompletedAt, cer.FormatTime(by.at))
	header.Summary = cmp.Or(f.ending.Summary, header.Summary)
	header.FinalOutputSummary = cmp.Or(f.ending.FinalOutputSummary, header.FinalOutputSummary)
	if f.ending.Tags != nil {
		header.Tags = f.ending.Tags
	}
	growth := len(headerJSON(intake.Workflow{Header: header})) - len(f.row.Header) - packageOverhead/8
	if growth > 0 && steps[len(steps)-1].Size+int64(growth) > int64(f.Limits.BundleBytes) {
		return nil, refusal.TooLarge.New("these summaries and tags would take the project past %d bytes; finalize without them", f.Limits.BundleBytes)
	}
	write := new(store.Write)
	f.project = f.conclude(write, by, f.row, project.Build(header, entriesOf(steps)), len(steps), f.apps, "")
	return write, nil
}

// checkRecords reads the records that are new to this request, and requires
// that each is whole or properly erased, and that the key may read it.
func (f *finalizing) checkRecords(ctx context.Context, r store.Reader, steps []store.Step) error {
	hashes := hashesOf(steps)
	added, err := f.records.load(ctx, r, f.key.Tenant, hashes)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(hashes, func(hash canon.Digest) bool { return f.records[hash] == nil }); i >= 0 {
		return fmt.Errorf("the record of step %d is missing: %w", i, store.ErrTampered)
	}
	erased, err := f.erasedHashes(ctx, r, f.key.Tenant, added)
	if err != nil {
		return err
	}

	apps, errs := make([]string, len(added)), make([]error, len(added))
	parallel.Each(len(added), func(i int) {
		e := added[i]
		if apps[i] = f.row.AppID; e.Body == nil {
			if !erased[e.Hash.String()] {
				errs[i] = tampered(e, "has no content and no valid erasure")
			}
			return
		}
		var record canon.Value
		if record, errs[i] = checkedRecord(e); errs[i] != nil {
			return
		}
		apps[i] = record.Get("snapshot").Get("appId").Text()
		if f.row.Principal != f.key.Name && packageOf(e).Signer().Principal != f.key.Name {
			errs[i] = f.key.Need(auth.Read, apps[i])
		}
	})
	f.apps = append(f.apps, apps...)
	return cmp.Or(errs...)
}

func hashesOf(steps []store.Step) []canon.Digest {
	hashes := make([]canon.Digest, 0, len(steps))
	for _, s := range steps {
		if !s.Closes() {
			hashes = append(hashes, s.Hash)
		}
	}
	return hashes
}
