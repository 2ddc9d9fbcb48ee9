package notary

import (
	"context"
	"errors"
	"slices"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/parallel"
	"certd/internal/project"
	"certd/internal/store"
)

// A registering is a verified bundle on its way to the log.
type registering struct {
	*Notary
	key      *auth.Key
	at       string
	bundle   canon.Value
	manifest project.Manifest
	refs     []project.Ref
	records  []cer.Record
	apps     []string
	row      *store.Workflow
}

// Register verifies a bundle that was made elsewhere, and stores it with its records, all or none.
func (n *Notary) Register(ctx context.Context, key *auth.Key, request intake.Project) (Package, error) {
	if err := key.NeedAny(auth.Seal); err != nil {
		return Package{}, err
	}
	if err := n.admit(request.Bundle, request.At, true); err != nil {
		return Package{}, err
	}
	r := &registering{Notary: n, key: key, at: request.At, bundle: request.Bundle, manifest: project.ManifestOf(request.Bundle)}
	r.refs = r.manifest.Refs()
	embedded := map[string]canon.Value{}
	for name, record := range request.Bundle.Get("embeddedBundles").Members() {
		embedded[name.String()] = record
	}
	for _, ref := range r.refs {
		record := cer.Read(embedded[ref.StepID])
		if err := key.Need(auth.Seal, record.AppID); err != nil {
			return Package{}, err
		}
		r.records, r.apps = append(r.records, record), append(r.apps, record.AppID)
	}
	id := r.manifest.Get("projectBundleId").Text()
	r.row = &store.Workflow{Key: n.store.WorkflowKey(key.Tenant, id), Kind: store.Registered, Principal: key.Name, CreatedAt: n.Now(),
		Header: headerJSON(intake.Workflow{Header: project.Header{ID: id}})}
	if slices.Min(r.apps) == slices.Max(r.apps) {
		r.row.AppID = r.apps[0]
	}

	for range maxAttempts {
		if p, err := r.try(ctx); !errors.Is(err, store.ErrConflict) {
			return p, err
		}
	}
	return Package{}, errContended
}

func (r *registering) try(ctx context.Context) (Package, error) {
	t := r.key.Tenant
	// The workflow is read first: if it is there, so is the project that came with it.
	claimed, err := r.store.Workflow(ctx, t, r.row.Key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Package{}, err
	}
	ids := make([]store.Key, len(r.records), len(r.records)+1)
	for i, record := range r.records {
		ids[i] = r.store.EntryKey(t, record.ExecutionID, false)
	}
	stored, err := r.store.EntriesByKey(ctx, t, append(ids, r.row.Key))
	if err != nil {
		return Package{}, err
	}
	records := recordSet{}
	for _, id := range ids {
		if e := stored[id]; e != nil {
			records[e.Hash] = e
		}
	}

	entry, write := stored[r.row.Key], new(store.Write)
	switch {
	case claimed != nil && claimed.Header == nil:
		return Package{}, &ErasedError{}
	case entry != nil && entry.Hash == r.manifest.Hash():
	case entry != nil || claimed != nil:
		return Package{}, mutation("projectBundleId", r.at+"/projectBundleId")
	default:
		if entry, err = r.prepare(write, ids, stored); err != nil {
			return Package{}, err
		}
	}
	if err := r.store.Commit(ctx, t, write); err != nil {
		return Package{}, err
	}
	if write.Project == nil {
		first, err := r.store.ProjectAt(ctx, t, entry.Index)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return Package{}, err
		}
		if err != nil || !first.ReadableBy(r.key) {
			// What the hash leaves out is not this key's to read, so it gets its own copy back.
			p := packageOf(entry)
			p.Project, p.Artifact = true, r.bundle.Bytes()
			return p, nil
		}
	}
	if write.Project != nil && len(records) == 0 {
		p := packageOf(entry) // all of it was new, so it is stored just as it came
		p.Created, p.Project, p.Artifact = true, true, r.bundle.Bytes()
		return p, nil
	}
	for _, e := range write.Entries {
		records[e.Hash] = e
	}
	p, err := projectPackage(ctx, r.store.Reader, t, entry, records)
	p.Created = write.Project != nil
	return p, err
}

// prepare fills the write with the records that are not stored yet, the steps and the project.
func (r *registering) prepare(write *store.Write, ids []store.Key, stored map[store.Key]*store.Entry) (*store.Entry, error) {
	var fresh []cer.Record
	for i, ref := range r.refs {
		switch e := stored[ids[i]]; {
		case e == nil:
			fresh = append(fresh, r.records[i])
		case e.Body == nil:
			return nil, &ErasedError{}
		case e.Hash != ref.Hash:
			return nil, mutation("executionId", canon.Pointer(r.at+"/embeddedBundles", ref.StepID))
		default:
			if err := mayAdopt(r.key, e, r.records[i]); err != nil {
				return nil, placed(err, canon.Pointer(r.at+"/embeddedBundles", ref.StepID))
			}
		}
		write.Steps = append(write.Steps, store.Step{Workflow: r.row.Key, Sequence: int32(i), ID: ref.StepID, Hash: ref.Hash})
	}
	by := r.actor(r.key)
	write.Workflow, write.Entries = r.row, make([]*store.Entry, len(fresh))
	parallel.Each(len(fresh), func(i int) { write.Entries[i] = r.issue(by, fresh[i], cer.Execution, "") })
	return r.conclude(write, by, r.row, r.manifest, len(r.refs), r.apps, ""), nil
}
