package evidence

import (
	"fmt"
	"strings"

	"certd/internal/cer"
	"certd/internal/prose"
	"certd/internal/release"
	"certd/internal/verify"
)

// The codes for packs and audits, beside those for a single file.
const (
	ManifestInvalid  cer.Code = "PACK_MANIFEST_INVALID"
	FileMismatch     cer.Code = "PACK_FILE_MISMATCH"
	EntryMissing     cer.Code = "ENTRY_MISSING"
	EntryDamaged     cer.Code = "ENTRY_DAMAGED"
	EntryOutOfPlace  cer.Code = "ENTRY_OUT_OF_PLACE"
	ErasureUnproved  cer.Code = "ERASURE_NOT_PROVED"
	DatesNotCovered  cer.Code = "DATES_NOT_COVERED"
	ListMismatch     cer.Code = "LIST_MISMATCH"
	LogInconsistent  cer.Code = "LOG_INCONSISTENT"
	SinceNotProvable cer.Code = "CONSISTENCY_NOT_SHOWN"
	AuditBrokeOff    cer.Code = "AUDIT_BROKE_OFF"
)

// A Finding is one fault.
type Finding struct {
	cer.Finding
	// LogIndex is the position that it concerns, or the first of several.
	LogIndex *int64 `json:"logIndex,omitzero"`
}

// Counts count the entries that passed. Records, Projects and Events add up to Entries.
type Counts struct {
	Entries  int64 `json:"entries"`
	Records  int64 `json:"records"`
	Projects int64 `json:"projects"`
	Events   int64 `json:"events"`
	Erased   int64 `json:"erased"`
	// Unprotected counts those with a part that their hash leaves out, such as meta.
	Unprotected int64 `json:"unprotected"`
}

// An ErasureNote says what one erasure removed from the entries at hand.
type ErasureNote struct {
	LogIndex int64  `json:"logIndex"`
	At       string `json:"at"`
	Reason   string `json:"reason"`
	Entries  int64  `json:"entries"`
	// First and Last are the positions of the first and the last of them.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// What puts the erased entries into words.
func (n ErasureNote) What() string {
	if n.Entries == n.Last+1-n.First {
		return positions(n.First, n.Last+1)
	}
	return fmt.Sprintf("%d of %s", n.Entries, positions(n.First, n.Last+1))
}

// A tally sums up entries in bounded memory.
type tally struct {
	Counts Counts `json:"counts"`
	// Erasures holds the first thousand that were met.
	Erasures []ErasureNote `json:"erasures"`

	noted      map[int64]int
	lastErased string
}

func (t *tally) count(project bool, event string) {
	switch t.Counts.Entries++; {
	case project:
		t.Counts.Projects++
	case event != "":
		t.Counts.Events++
	default:
		t.Counts.Records++
	}
}

func (t *tally) countErased(by ErasureNote, index int64) {
	t.Counts.Erased, t.lastErased = t.Counts.Erased+1, max(t.lastErased, by.At)
	i, known := t.noted[by.LogIndex]
	if !known {
		if len(t.Erasures) == mostReported {
			return
		}
		if t.noted == nil {
			t.noted = map[int64]int{}
		}
		i, by.First = len(t.Erasures), index
		t.noted[by.LogIndex], t.Erasures = i, append(t.Erasures, by)
	}
	t.Erasures[i].Entries++
	t.Erasures[i].Last = index
}

// mostFindings bounds the findings that a result keeps.
const mostFindings = 10_000

// A Result is what the verdicts on a pack and on a live log share.
type Result struct {
	OK        bool             `json:"ok"`
	Status    string           `json:"status"`
	Code      cer.Code         `json:"code"`
	Assurance verify.Assurance `json:"assurance"`
	Summary   string           `json:"summary"`
	// Complete is set if every position of the range was shown to be there.
	Complete bool      `json:"complete"`
	Findings []Finding `json:"findings"`
	// Faults counts the findings, those beyond the first 10,000 too.
	Faults int64 `json:"faults"`
	tally
	// Origin and Size are those of the checkpoint.
	Origin     string `json:"origin,omitempty"`
	Size       int64  `json:"size,omitzero"`
	VerifiedAt string `json:"verifiedAt"`
	Verifier   string `json:"verifier"`

	found func(Finding)
}

func newResult(v verify.Verifier) Result {
	return Result{Assurance: verify.Logged, VerifiedAt: cer.FormatTime(v.Now), Verifier: release.Name}
}

func (r *Result) add(f Finding) {
	f.Message = prose.Whole(f.Message)
	if r.Faults++; len(r.Findings) < mostFindings {
		r.Findings = append(r.Findings, f)
	}
	if r.found != nil {
		r.found(f)
	}
}

func (r *Result) fault(code cer.Code, format string, args ...any) {
	r.add(Finding{Finding: finding(code, format, args...)})
}

func (r *Result) faultAt(index int64, code cer.Code, format string, args ...any) {
	r.add(Finding{finding(code, format, args...), &index})
}

func (r *Result) missing(from, to int64) {
	if from < to {
		r.faultAt(from, EntryMissing, "%s: missing", positions(from, to))
	}
}

func finding(code cer.Code, format string, args ...any) cer.Finding {
	return cer.Finding{Code: code, Message: fmt.Sprintf(format, args...)}
}

// conclude sets the verdict. sentences is the summary of a pass.
func (r *Result) conclude(sentences ...string) {
	if r.Faults == 0 {
		if r.Counts.Erased > 0 {
			sentences = append(sentences, fmt.Sprintf("The content of %s is gone under signed erasures, the latest at %s.",
				prose.Count(r.Counts.Erased, "entry"), r.lastErased))
		}
		r.OK, r.Status, r.Code, r.Summary = true, "VERIFIED", verify.OK, strings.Join(sentences, " ")
		return
	}
	r.Status, r.Code, r.Assurance, r.Complete = "FAILED", r.Findings[0].Code, verify.None, false
	r.Summary = "Verification failed: " + r.Findings[0].Message
	if r.Faults > 1 {
		r.Summary += fmt.Sprintf(" (and %d more)", r.Faults-1)
	}
	r.Summary += "."
}
