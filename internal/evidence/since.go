package evidence

import (
	"bytes"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/translog"
	"certd/internal/verify"
)

// OpenSaved reads a checkpoint that an auditor kept, and requires that a trusted node signed it.
func OpenSaved(note []byte, trust verify.Trust) (translog.Checkpoint, error) {
	// An editor or a shell may have changed the ends of its lines.
	note = append(bytes.TrimSpace(bytes.ReplaceAll(note, []byte("\r\n"), []byte("\n"))), '\n')
	c, err := translog.ReadCheckpoint(note)
	if err == nil {
		err = c.Check(trust.Keys[c.Origin.NodeID].LogKey)
	}
	if err != nil {
		return c, fmt.Errorf("the saved checkpoint cannot be used: %w", err)
	}
	return c, nil
}

// checkSameLog requires that head is of the log that saved is of, and no older.
func (r *Result) checkSameLog(saved, head translog.Checkpoint) bool {
	switch {
	case saved.Origin.NodeID != head.Origin.NodeID || saved.Origin.Tenant != head.Origin.Tenant:
		r.fault(LogInconsistent, "the saved checkpoint is of the log %s, and this is %s", saved.Origin, head.Origin)
	case saved.N > head.N:
		r.faultAt(head.N, LogInconsistent, "the saved checkpoint has %d entries and this log only %d, so it lacks %s", saved.N, head.N, positions(head.N, saved.N))
	case saved.Origin.Epoch > head.Origin.Epoch:
		r.fault(LogInconsistent, "the saved checkpoint is of %s, and this log has gone back to the older name %s", saved.Origin, head.Origin)
	default:
		return true
	}
	return false
}

func (c *packCheck) checkSince() {
	switch saved := c.since; {
	case saved == nil || !c.checkSameLog(*saved, c.head) || saved.N == 0 || c.tied[saved.Tree]:
	case c.sinceRoot == nil && saved.N < c.head.N:
		c.fault(SinceNotProvable, "the pack cannot show that its log extends the saved checkpoint; export one that includes entry %d or %d", saved.N-1, saved.N)
	case c.sinceRoot == nil || *c.sinceRoot != saved.Hash:
		c.fault(LogInconsistent, "the first %d entries of the pack's log are not those under the saved checkpoint: history was lost or rewritten", saved.N)
	}
}

// rootAt returns the root of a log's first size entries, from a checked proof
// of the entry just before or just after that point in a tree of treeSize.
// The hashes to the left of a leaf's path are the tree of all that precedes it.
func rootAt(size int64, proof translog.Proof, treeSize int64, leaf tlog.Hash) tlog.Hash {
	root, begun := leaf, proof.Index < size
	node, last := proof.Index, treeSize-1
	for _, sibling := range proof.Path {
		for node == last && node%2 == 0 && node > 0 { // a node on the right edge may have no sibling
			node, last = node/2, last/2
		}
		if node%2 == 1 {
			if root = tlog.NodeHash(sibling, root); !begun {
				root, begun = sibling, true
			}
		}
		node, last = node/2, last/2
	}
	return root
}
