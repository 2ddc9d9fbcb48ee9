package notary

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/refusal"
	"certd/internal/store"
	"certd/internal/translog"
)

// A Selection picks entries of a log: those that match Filter, among the positions from From up to To.
type Selection struct {
	Filter   store.RecordFilter
	From, To int64
}

// Filtered reports whether the selection can leave out entries within its range. Dates alone do not.
func (s Selection) Filtered() bool { return s.Filter != store.RecordFilter{Period: s.Filter.Period} }

// An Export reads a selection under one checkpoint. It is not safe for concurrent use.
type Export struct {
	// Selection has its range cut down to the checkpoint and to the dates.
	Selection
	// Checkpoint has been checked against the keyring.
	Checkpoint translog.Checkpoint

	proofs   *proofs
	erasures *simplelru.LRU[int64, *ErasureEvent]
	// anchors are the other checkpoints under which proofs were made.
	anchors   map[tlog.Tree]translog.Checkpoint
	lastProof []byte
}

// Detail says how much of each entry an export reads.
type Detail int

// The levels of detail.
const (
	Listed Detail = iota // a project comes without its records
	Whole                // with them, and with a proof only where the receipt's key is revoked
	Proved               // with a proof for each entry
	Bare                 // a receipt and its proof alone
)

// An Exported is one position of the log.
type Exported struct {
	Package
	// Claim is the receipt, and Content the artifact unless it is erased or was not asked for.
	Claim, Content canon.Value
	Erasure        *ErasureEvent
	// Fault says how the stored entry is damaged. Only LogIndex goes with it.
	Fault string
}

// Export begins an export from the standby, which reads under ctx.
func (n *Notary) Export(ctx context.Context, key *auth.Key, s Selection) (*Export, error) {
	if err := key.Need(auth.Audit, ""); err != nil {
		return nil, err
	}
	reader := n.store.Standby
	checkpoint, err := reader.Checkpoint(ctx, key.Tenant)
	if err != nil {
		return nil, err
	}
	if s.To > checkpoint.N {
		primary, err := n.store.Checkpoint(ctx, key.Tenant)
		switch {
		case err != nil:
			return nil, err
		case s.From > primary.N:
			return nil, refusal.Invalid.New("the log has only %d entries", primary.N).At("/fromIndex")
		case s.To <= primary.N || s.From > checkpoint.N:
			return nil, refusal.Overloaded.New("the standby does not have these entries yet; try again")
		}
		s.To = checkpoint.N
	}
	if s.Filter.Period != (store.Period{}) {
		if s.From, s.To, err = reader.Cover(ctx, key.Tenant, s.Filter.Period, checkpoint.N); err != nil {
			return nil, err
		}
	}
	x := &Export{Selection: s, Checkpoint: checkpoint, proofs: n.proofs(ctx, reader, key.Tenant), anchors: map[tlog.Tree]translog.Checkpoint{}}
	x.proofs.newest = x.proofs.source(checkpoint, nil)
	x.erasures, _ = simplelru.NewLRU[int64, *ErasureEvent](128, nil) // fails only for a size below 1
	return x, nil
}

// exportPage is how many positions are asked for at a time.
const exportPage = 1024

// Each yields the selected entries in the log's order.
func (x *Export) Each(d Detail, yield func(*Exported) error) error {
	if !x.Filtered() {
		return x.Range(x.From, x.To, d, yield)
	}
	p := x.proofs
	clear(p.anchored)
	for page := (store.Page{Start: x.From, End: x.To, Ascending: true, Limit: exportPage}); ; {
		rows, err := p.reader.Records(p.ctx, p.tenant, store.SeeAll, x.Filter, page)
		if err != nil || len(rows) == 0 {
			return err
		}
		indexes := make([]int64, len(rows))
		for i, row := range rows {
			indexes[i], page.Start = row.Index, row.Index+1
		}
		if err := x.at(indexes, d, yield); err != nil {
			return err
		}
	}
}

// Range yields every position from one up to another, selected or not.
func (x *Export) Range(from, to int64, d Detail, yield func(*Exported) error) error {
	clear(x.proofs.anchored) // what it remembers holds only for ascending positions
	for ; from < to; from += exportPage {
		indexes := make([]int64, min(exportPage, to-from))
		for i := range indexes {
			indexes[i] = from + int64(i)
		}
		if err := x.at(indexes, d, yield); err != nil {
			return err
		}
	}
	return nil
}

// at yields each position, a damaged one too, so that the reader learns where all the damage is.
func (x *Export) at(indexes []int64, d Detail, yield func(*Exported) error) error {
	for p := x.proofs; len(indexes) > 0; {
		entries, rest, err := p.reader.EntryPage(p.ctx, p.tenant, indexes)
		if err != nil {
			return err
		}
		for _, index := range indexes[:len(indexes)-len(rest)] {
			out, fault := new(Exported), "it is not in the database"
			if len(entries) > 0 && entries[0].Index == index {
				if fault, err = x.read(out, entries[0], d); err != nil {
					return err
				}
				entries = entries[1:]
			}
			if fault != "" {
				out = &Exported{Package: Package{LogIndex: index}, Fault: fault}
			}
			if err := yield(out); err != nil {
				return err
			}
		}
		indexes = rest
	}
	return nil
}

func (x *Export) read(out *Exported, e *store.Entry, d Detail) (fault string, err error) {
	p := x.proofs
	if out.Claim, err = canon.Parse(e.Receipt); err != nil || !bytes.Equal(out.Claim.Bytes(), e.Receipt) {
		return "its receipt is unreadable", nil
	}
	out.Package = packageOf(e)
	out.Project = out.Claim.Get("projectHash").Exists()
	switch {
	case d == Bare:
		out.Artifact = nil
	case e.Body != nil && e.ErasedBy != nil:
		return "it is marked as erased, but its content is there", nil
	case e.Body == nil:
		if out.Erasure, err = x.erasure(e, d); err != nil || out.Erasure == nil {
			return "its content is gone, and no erasure lists it", err
		}
	default:
		if out.Project && d != Listed {
			if out.Package, err = projectPackage(p.ctx, p.reader, p.tenant, e, nil); err != nil && !errors.Is(err, store.ErrTampered) {
				return "", err
			}
		}
		if out.Content, err = canon.Parse(out.Artifact); err != nil {
			return "its content is unreadable", nil
		}
		out.Artifact = out.Content.Bytes()
		for i, erasure := range out.Erasures {
			if err = x.proveErasure(&out.Erasures[i], Whole); errors.Is(err, translog.ErrDamaged) || unreadable(erasure) {
				return "the erasure of one of its steps is damaged", nil
			} else if err != nil {
				return "", err
			}
		}
	}
	if err = x.prove(p, &out.Package, out.Claim.Get("attestorKeyId").Text(), d); errors.Is(err, translog.ErrDamaged) {
		return "its receipt is not the leaf that the log has at this position", nil
	}
	return "", err
}

// unreadable reports whether a package would break the line that carried it.
func unreadable(p Package) bool {
	data := p.JSON()
	_, err := canon.Parse(data)
	return err != nil || bytes.IndexByte(data, '\n') >= 0
}

// prove attaches a proof if one is called for, and notes its checkpoint.
func (x *Export) prove(p *proofs, pkg *Package, keyID string, d Detail) error {
	if d == Listed || (d == Whole && !p.trust.Keys[p.keyring.NodeID()].Keys[keyID].Revoked) {
		return nil
	}
	if err := p.attach(pkg); err != nil {
		return err
	}
	proof, err := translog.ParseProof(pkg.Proof)
	if err != nil || bytes.Equal(proof.Checkpoint, x.lastProof) {
		return err
	}
	c, err := translog.ReadCheckpoint(proof.Checkpoint) // attach has checked its signature
	if x.lastProof = proof.Checkpoint; err == nil && c.Tree != x.Checkpoint.Tree {
		x.anchors[c.Tree] = c
	}
	return err
}

// erasure returns the genuine erasure that lists an entry, or nil.
func (x *Export) erasure(e *store.Entry, d Detail) (*ErasureEvent, error) {
	if e.ErasedBy == nil {
		return nil, nil
	}
	erasure, known := x.erasures.Get(*e.ErasedBy)
	if !known {
		var err error
		if erasure, err = x.readErasure(*e.ErasedBy, d); err != nil {
			return nil, err
		}
		x.erasures.Add(*e.ErasedBy, erasure)
	}
	if _, listed := slices.BinarySearch(erasure.hashes, e.Hash.String()); !listed {
		return nil, nil
	}
	return erasure, nil
}

// readErasure returns an erasure that lists nothing if there is no genuine one at index.
func (x *Export) readErasure(index int64, d Detail) (*ErasureEvent, error) {
	p := x.proofs
	found, err := p.reader.EntriesAt(p.ctx, p.tenant, []int64{index})
	e := found[index]
	if err != nil || e == nil {
		return new(ErasureEvent), err
	}
	erasure := p.genuineErasure(p.tenant, e)
	if erasure.Artifact == nil {
		return erasure, nil
	}
	if err = x.proveErasure(&erasure.Package, d); errors.Is(err, translog.ErrDamaged) {
		return new(ErasureEvent), nil
	}
	return erasure, err
}

// proveErasure proves a package that lies out of order. One that came after the checkpoint has only its signature.
func (x *Export) proveErasure(pkg *Package, d Detail) error {
	if pkg.LogIndex >= x.Checkpoint.N {
		return nil
	}
	p := x.proofs
	apart := p.proofs(p.ctx, p.reader, p.tenant)
	apart.newest = p.newest
	return x.prove(apart, pkg, pkg.Signer().KeyID, d)
}

// A Tie shows that the longer of two trees extends the shorter: that of an anchor, and that of the export's checkpoint.
type Tie struct {
	tlog.Tree
	Proof tlog.TreeProof
}

// Ties returns a tie for each other checkpoint under which a proof has been made.
func (x *Export) Ties() ([]Tie, error) {
	var ties []Tie
	for tree, anchor := range x.anchors {
		longer, shorter := x.Checkpoint, anchor
		if anchor.N > x.Checkpoint.N {
			longer, shorter = anchor, x.Checkpoint
		}
		proof, err := x.proofs.source(longer, nil).ProveGrowth(shorter.Tree)
		if err != nil {
			return nil, err
		}
		ties = append(ties, Tie{tree, proof})
	}
	slices.SortFunc(ties, func(a, b Tie) int { return cmp.Compare(a.N, b.N) })
	return ties, nil
}

// ManifestPrefix goes before a manifest when it is signed. A receipt is JSON, so neither can pass for the other.
const ManifestPrefix = "certd evidence pack v1\n"

// KeyID names the key with which Sign signs.
func (x *Export) KeyID() string { return x.proofs.keyring.ActiveKID() }

// Sign signs the manifest of a pack.
func (x *Export) Sign(manifest []byte) []byte {
	return x.proofs.keyring.Sign(append([]byte(ManifestPrefix), manifest...))
}
