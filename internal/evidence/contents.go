package evidence

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"certd/internal/canon"
	"certd/internal/translog"
	"certd/internal/verify"
)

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
