package evidence

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/notary"
	"certd/internal/prose"
	"certd/internal/translog"
	"certd/internal/verify"
)

// PackOptions are the terms that only a pack has.
type PackOptions struct {
	// MaxBytes, if set, bounds the pack once inflated. Past it, the error is a refusal.
	MaxBytes int64
	// Since, if set, is a saved checkpoint that the pack must be shown to be consistent with.
	Since []byte
}

// A PackVerdict says what holds of an evidence pack, or of a JSON Lines export.
type PackVerdict struct {
	Result
	// These come from the manifest, and are set only if the pack passed.
	Scope      *Scope `json:"scope,omitzero"`
	ExportedAt string `json:"exportedAt,omitempty"`
	ExportedBy string `json:"exportedBy,omitempty"`
}

// A packCheck is one verification in progress.
type packCheck struct {
	*PackVerdict
	*examiner
	archive
	manifest manifest
	head     translog.Checkpoint
	// tied holds the trees that are shown to be of one history with the head's.
	tied  map[tlog.Tree]bool
	since *translog.Checkpoint
	// sinceRoot is the root that the pack's log had at the size of since, once a proof has shown it.
	sinceRoot *tlog.Hash
	weakest   weakest
	digests   map[string]sealed
}

// VerifyPack checks a pack against what v trusts, which never includes the
// pack's own key document. An error means that the pack is unreadable.
func VerifyPack(r io.ReaderAt, size int64, v verify.Verifier, o PackOptions) (*PackVerdict, error) {
	files, err := openArchive(r, size, o.MaxBytes)
	if err != nil {
		return nil, err
	}
	c := &packCheck{PackVerdict: &PackVerdict{Result: newResult(v)}, examiner: newExaminer(v), archive: files,
		tied: map[tlog.Tree]bool{}, digests: map[string]sealed{}}
	if o.Since != nil {
		since, err := OpenSaved(o.Since, v.Trust)
		if err != nil {
			return nil, err
		}
		c.since = &since
	}
	// Nothing large is inflated on the word of a manifest that does not hold.
	for _, step := range []func() error{c.checkManifest, c.checkHead, c.checkContents} {
		if c.Faults == 0 {
			if err := step(); err != nil {
				return nil, err
			}
		}
	}
	if c.Faults == 0 {
		c.checkSince()
		c.weakest.require(&c.Result, v, c.head.Origin.Tenant)
	}
	m := c.manifest
	c.Complete = !v.HashesOnly && len(m.Scope.Filters) == 0
	if c.conclude(c.summary()...); c.OK {
		c.Scope, c.ExportedAt, c.ExportedBy = &m.Scope, m.ExportedAt, m.ExportedBy
	}
	return c.PackVerdict, nil
}

func (c *packCheck) checkManifest() error {
	text, err := c.small(manifestFile)
	signature, signatureErr := c.small(signatureFile)
	if err := cmp.Or(err, signatureErr); err != nil {
		return err
	}
	m := &c.manifest
	if err := json.Unmarshal(text, m, json.RejectUnknownMembers(true)); err != nil {
		c.fault(ManifestInvalid, "%s is not the manifest of a pack: %s", manifestFile, clip(err.Error()))
		return nil
	}
	switch key, fault := c.Key(m.NodeID, m.KeyID, time.Time{}); {
	case m.Type != packType:
		c.fault(ManifestInvalid, "the pack is of type %.80q, and this verifier knows only %s", m.Type, packType)
	case c.HashesOnly:
	case fault != nil:
		c.fault(fault.Code, "the manifest's %s", fault.Message)
	case !key.Verify(append([]byte(notary.ManifestPrefix), text...), strings.TrimSuffix(string(signature), "\n")):
		c.fault(verify.InvalidSignature, "%s is not the signature of the trusted key over %s", signatureFile, manifestFile)
	}
	return nil
}

func (c *packCheck) checkHead() error {
	note, err := c.small(checkpointFile)
	if err != nil {
		return err
	}
	m := c.manifest
	if c.HashesOnly {
		c.head, err = translog.ReadCheckpoint(note)
	} else {
		c.head, err = translog.OpenCheckpoint(note, m.NodeID, m.Tenant, c.Keys[m.NodeID].LogKey)
	}
	if err != nil {
		c.fault(verify.LogProofInvalid, "the pack's checkpoint does not hold: %v", err)
		return nil
	}
	c.Origin, c.Size, c.tied[c.head.Tree] = c.head.Origin.String(), c.head.N, true
	if s := m.Scope; s.FromIndex < 0 || s.ToIndex < s.FromIndex || s.ToIndex > c.head.N {
		c.fault(ManifestInvalid, "the manifest's range, from %d up to %d, is not within the log of %d entries", s.FromIndex, s.ToIndex, c.head.N)
	}
	for _, t := range m.Consistency {
		other := tlog.Tree{N: t.Size, Hash: t.Root}
		longer, shorter := c.head.Tree, other
		if other.N > c.head.N {
			longer, shorter = shorter, longer
		}
		if c.tied[other] = true; longer.N > mostEntries || tlog.CheckTree(t.Proof, longer.N, longer.Hash, shorter.N, shorter.Hash) != nil {
			c.fault(LogInconsistent, "the checkpoint of %d entries is not shown to be of one history with the pack's", other.N)
		}
	}
	return nil
}

// mostEntries is the largest tree that tlog's arithmetic can split.
const mostEntries = 1 << 62

func (c *packCheck) summary() []string {
	s, entries := c.manifest.Scope, prose.Count(c.Counts.Entries, "entry")
	if c.HashesOnly {
		return []string{fmt.Sprintf("This pack of %s matches its own hashes, but no signature was checked, so anyone could have made it.", entries)}
	}
	sentences := []string{fmt.Sprintf("This pack of %s is unchanged since node %s signed it for %s of tenant %s at %s.",
		entries, c.manifest.NodeID, c.manifest.ExportedBy, c.manifest.Tenant, c.manifest.ExportedAt)}
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	switch {
	case len(s.Filters) > 0:
		say("It is filtered (%s), so it is not complete: it cannot show that no other record matches.", s.Terms())
	case s.ToIndex-s.FromIndex == c.head.N:
		say("It is complete: it holds the whole log, as of its checkpoint.")
	default:
		say("It is complete for its range: it holds %s of a log of %d, with no gap.", s.Positions(), c.head.N)
	}
	if s.bounded() && s.ToIndex-s.FromIndex < c.head.N {
		say("The receipts next to that range lie outside its dates (%s); times are only nearly in the log's order, "+
			"so one of those dates could still lie further away.", s.Dates())
	}
	if s.bounded() && s.ToIndex == c.head.N {
		say("Entries made after the export may also fall within its dates.")
	}
	if c.since != nil {
		say("Its log extends the saved checkpoint of %s.", prose.Count(c.since.N, "entry"))
		if c.since.Origin != c.head.Origin {
			say("The log was restarted in between: it was %s and is %s.", c.since.Origin, c.head.Origin)
		}
	}
	return sentences
}
