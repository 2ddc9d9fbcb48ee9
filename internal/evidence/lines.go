package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"certd/internal/canon"
	"certd/internal/prose"
	"certd/internal/translog"
	"certd/internal/verify"
)

// IsLines reports whether a file is a JSON Lines export, from its first line and what follows that.
// One line alone is a package like any other, unless it says that it is the whole export.
func IsLines(first, following []byte) bool {
	first, following = bytes.TrimSpace(first), bytes.TrimSpace(following)
	if len(following) == 0 {
		return bytes.HasSuffix(first, []byte(`"`+endMember+`":1}`))
	}
	return following[0] == '{' && bytes.HasPrefix(first, []byte("{")) && bytes.HasSuffix(first, []byte("}"))
}

// spareBlanks bounds the blank lines beyond one for each entry. Editors add a few, and a file of nothing else is refused at once.
const spareBlanks = 100

// VerifyLines checks each line of a JSON Lines export, in UTF-8. Nothing signs
// such a file as a whole, so it is never complete. An error means that it is unreadable.
func VerifyLines(r io.Reader, v verify.Verifier) (*PackVerdict, error) {
	verdict, x := &PackVerdict{Result: newResult(v)}, newExaminer(v)
	var log translog.Origin
	var lowest weakest
	var lines, blanks, stated int64
	next, ended := int64(0), false
	err := x.examineAll(linesOf(r, canon.MaxSize), func(e *entry) error {
		if lines++; e.blank && blanks < verdict.Counts.Entries+spareBlanks {
			blanks++
			return nil
		}
		if e.index < 0 {
			return fmt.Errorf("line %d is not an entry of an export: %s", lines, e.faults[0].Message)
		}
		if log.NodeID == "" && len(e.faults) == 0 {
			log.NodeID, log.Tenant = e.signer.NodeID, e.signer.Tenant
		}
		if e.checkOwner(log); e.index < next {
			e.fault(EntryOutOfPlace, "it is repeated or out of order, on line %d", lines)
		}
		if ended {
			e.fault(EntryOutOfPlace, "it comes after the export's end, on line %d", lines)
		}
		if next, ended = e.index+1, e.line.Get(endMember).Exists(); x.settle(&verdict.Result, e) {
			lowest.note(e)
		}
		stated, _ = e.line.Get(endMember).Int()
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case stated == 0:
		return nil, errors.New("its last line lacks " + endMember + ", so the export broke off")
	case stated != lines-blanks:
		verdict.fault(EntryMissing, "the export had %d lines, and this file has %d", stated, lines-blanks)
	case verdict.Faults == 0:
		lowest.require(&verdict.Result, v, log.Tenant)
	}
	entries := prose.Count(verdict.Counts.Entries, "entry")
	held := fmt.Sprintf("Each line of this export of %s is unchanged since node %s signed it for tenant %s.", entries, log.NodeID, log.Tenant)
	if v.HashesOnly {
		held = fmt.Sprintf("This export of %s matches its own hashes, but no signature was checked, so anyone could have made it.", entries)
	}
	verdict.conclude(held, "JSON Lines shows no completeness: entries may have been left out, which only a pack can rule out.")
	return verdict, nil
}

// A weakest is the lowest assurance among some entries, and the first of them to have it.
type weakest struct {
	level verify.Assurance
	index int64
}

func (w *weakest) note(e *entry) {
	if w.level == "" || e.assurance.Below(w.level) {
		*w = weakest{e.assurance, e.index}
	}
}

// require sets the assurance of the whole, and applies what the caller asked for.
func (w weakest) require(r *Result, v verify.Verifier, tenant string) {
	where := "it"
	if w.level != "" {
		r.Assurance, where = w.level, fmt.Sprintf("entry %d", w.index)
	}
	if v.HashesOnly {
		r.Assurance = verify.Integrity
	}
	if v.Tenant != "" && (v.HashesOnly || v.Tenant != tenant) {
		r.fault(verify.WrongTenant, "it is not signed for tenant %q", v.Tenant)
	}
	if r.Assurance.Below(v.Require) {
		r.fault(verify.AssuranceTooLow, "%s was required, but %s reaches only %s", v.Require, where, r.Assurance)
	}
}
