package evidence

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/canon"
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

func (c *packCheck) checkContents() error {
	scope := c.manifest.Scope
	err := c.checkLines(entriesFile, [][2]int64{{scope.FromIndex, scope.ToIndex}}, func(e *entry) bool { return c.settle(&c.Result, e) })
	if err == nil && scope.bounded() {
		err = c.checkDates()
	}
	if err != nil {
		return err
	}
	return c.checkFiles()
}

// checkFiles requires that the pack has the files that the manifest lists, and no others.
func (c *packCheck) checkFiles() error {
	for _, name := range c.repeated {
		c.fault(FileMismatch, "%.200q is in the pack more than once", name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		if _, listed := c.manifest.Files[name]; !listed && name != manifestFile && name != signatureFile {
			c.fault(FileMismatch, "%.200q is in the pack, but the manifest does not list it", name)
		}
	}
	known := []string{checkpointFile, keysFile, entriesFile, tableFile, reportFile}
	if c.manifest.Scope.bounded() {
		known = append(known, neighboursFile)
	}
	if len(c.manifest.Files) != len(known) {
		c.fault(ManifestInvalid, "the manifest must list exactly %s", strings.Join(known, ", "))
	}
	for _, name := range known {
		want, file := c.manifest.Files[name], c.files[name]
		if file == nil {
			c.fault(FileMismatch, "%s is missing from the pack", name)
			continue
		}
		got, read := c.digests[name]
		if !read && file.UncompressedSize64 == uint64(want.Size) {
			var err error
			if got, err = c.read(name, want.Size+1, discard); err != nil {
				return err
			}
		}
		if got != want || want.SHA256 == "" {
			c.fault(FileMismatch, "%s is not the file that the manifest lists", name)
		}
	}
	return nil
}

func discard(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	return err
}

var errEnough = errors.New("enough has been found")

// slack is how far a file or a line may outgrow the manifest and still be read, to name the entry that was changed.
const slack = 64 << 10

// checkLines requires that a file holds the positions of ranges in order, each
// with a proof under a tied checkpoint. accept does the rest for each.
func (c *packCheck) checkLines(name string, ranges [][2]int64, accept func(*entry) bool) error {
	gapless, line, next := len(c.manifest.Scope.Filters) == 0, 0, ranges[0][0]
	advance := func(to int64) {
		for _, r := range ranges {
			if gapless {
				c.missing(max(next, r[0]), min(to, r[1]))
			}
		}
		next = to + 1
	}
	use := func(e *entry) error {
		switch line++; {
		case c.Faults >= mostFindings:
			return errEnough
		case e.index < 0:
			c.fault(EntryDamaged, "line %d of %s: %s", line, name, e.faults[0].Message)
		case e.index < next || !slices.ContainsFunc(ranges, func(r [2]int64) bool { return r[0] <= e.index && e.index < r[1] }):
			c.faultAt(e.index, EntryOutOfPlace, "entry %d: it is repeated, out of order or outside the range, on line %d of %s", e.index, line, name)
		default:
			advance(e.index)
			e.checkOwner(c.head.Origin)
			if c.checkPlace(e); accept(e) {
				c.weakest.note(e)
			}
		}
		return nil
	}
	digest, err := c.read(name, c.manifest.Files[name].Size+slack, func(r io.Reader) error {
		return c.examineAll(linesOf(r, min(c.manifest.LongestLine+slack, canon.MaxSize)), use)
	})
	switch c.digests[name] = digest; {
	case errors.Is(err, bufio.ErrTooLong):
		c.fault(FileMismatch, "line %d of %s is longer than any that the node wrote", line+1, name)
	case errors.Is(err, errEnough):
	case err != nil:
		return err
	default:
		advance(c.head.N)
	}
	return nil
}

// checkPlace requires that an entry, and the erasure that it carries, are proved in the history of the pack's checkpoint.
func (c *packCheck) checkPlace(e *entry) {
	if len(e.faults) > 0 {
		return
	}
	proof, under, err := c.openProof(e.line.Get("proof").Text())
	if err == nil && c.HashesOnly { // else the examiner has checked the path, and the checkpoint's signature
		err = proof.Check(under, e.receipt.Bytes())
	}
	if err == nil && e.erasure != nil && e.erasure.proof != "" {
		_, _, err = c.openProof(e.erasure.proof)
	}
	if err != nil {
		e.fault(verify.LogProofInvalid, "the log proof does not hold: %v", err)
	} else if c.since != nil && (e.index == c.since.N || e.index == c.since.N-1) {
		c.sinceRoot = new(rootAt(c.since.N, proof, under.N, e.leaf()))
	}
}

func (c *packCheck) openProof(text string) (translog.Proof, translog.Checkpoint, error) {
	proof, err := translog.ParseProof(text)
	if err != nil {
		return proof, translog.Checkpoint{}, err
	}
	under, err := translog.ReadCheckpoint(proof.Checkpoint)
	if err == nil && (!c.tied[under.Tree] || under.N > mostEntries) {
		err = fmt.Errorf("nothing ties its checkpoint, of %d entries, to the pack's", under.N)
	}
	return proof, under, err
}

// checkDates requires that the range is bounded on each side by the log's end, or by receipts from outside the dates.
func (c *packCheck) checkDates() error {
	s := c.manifest.Scope
	if (s.From.IsZero() && s.FromIndex > 0) || (s.To.IsZero() && s.ToIndex < c.head.N) {
		c.fault(DatesNotCovered, "the dates are open at one end, but the pack does not reach that end of the log")
	}
	sides := s.sides(c.head.N)
	return c.checkLines(neighboursFile, sides[:], func(e *entry) bool {
		at, ok := attestedAt(e.receipt)
		if !ok || (e.index < s.FromIndex) != at.Before(s.From) || (e.index >= s.ToIndex && at.Before(s.To)) {
			e.fault(DatesNotCovered, "the pack leaves it out, but its receipt is dated %.40s", e.signer.AttestedAt)
		}
		return c.report(e)
	})
}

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
