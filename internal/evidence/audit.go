package evidence

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/prose"
	"certd/internal/translog"
	"certd/internal/verify"
)

// AuditOptions say what to audit.
type AuditOptions struct {
	URL, APIKey string
	// Since, if set, is a saved checkpoint that the log must extend.
	Since []byte
	// Progress and Found, if set, are told of each position and each finding as it is reached.
	Progress func(done, total int64)
	Found    func(Finding)
}

// An AuditVerdict says what holds of a live log.
type AuditVerdict struct {
	Result
	Restarts []Restart `json:"restarts"`
	// Anchored is what trusted outsiders have seen of the log, if anything.
	Anchored *Anchored `json:"anchored,omitzero"`
	// Head is the checkpoint that was audited. It is worth saving only after a pass.
	Head translog.Checkpoint `json:"-"`
}

// A Restart is an event by which a log went on under a new origin. Its position is the number of entries that were kept.
type Restart struct {
	LogIndex int64  `json:"logIndex"`
	At       string `json:"at"`
	// Origin is empty if the event's content was erased.
	Origin string `json:"origin"`
}

// Anchored says who has seen the first Size entries.
type Anchored struct {
	Size          int64    `json:"size"`
	Witnesses     []string `json:"witnesses"`
	TimestampedAt string   `json:"timestampedAt,omitempty"`
}

// An audit is one walk of a log in progress.
type audit struct {
	*AuditVerdict
	*examiner
	*remote
	options           AuditOptions
	since             *translog.Checkpoint
	marks             []mark
	records, projects *list
}

// Audit checks every entry of a live log against its signed checkpoint, trusting
// only v. An error means that the audit could not be made, and found no fault before that.
func Audit(ctx context.Context, v verify.Verifier, o AuditOptions) (*AuditVerdict, error) {
	a := &audit{AuditVerdict: &AuditVerdict{Result: newResult(v)}, examiner: newExaminer(v), remote: newRemote(o.URL, o.APIKey), options: o}
	defer a.client.HTTPClient.CloseIdleConnections()
	if a.found = o.Found; o.Since != nil {
		since, err := OpenSaved(o.Since, v.Trust)
		if err != nil {
			return nil, err
		}
		a.since = &since
	}
	err := a.begin(ctx)
	if err == nil {
		err = a.walk(ctx)
	}
	if err == nil {
		err = a.checkBeyond(ctx)
	}
	switch untrusted, ok := errors.AsType[checkpointError](err); {
	case ok:
		a.fault(untrusted.code, "%v", untrusted.error)
	case damage(err):
		a.fault(LogInconsistent, "%v", err)
	case err != nil && a.Faults == 0:
		return nil, err
	case err != nil:
		a.fault(AuditBrokeOff, "the audit could not go on: %v", err)
	default:
		a.checkRestarts()
		level := weakest{verify.Logged, 0}
		if w := a.Anchored; w != nil && len(w.Witnesses) > 0 {
			if level.index = w.Size; w.Size == a.Size {
				level.level = verify.Witnessed
			}
		}
		level.require(&a.Result, v, a.Head.Origin.Tenant)
	}
	a.Complete = true
	a.conclude(a.summary()...)
	return a.AuditVerdict, nil
}

// A checkpointError says why the server's checkpoint does not hold.
type checkpointError struct {
	error
	code cer.Code
}

func (a *audit) checkpoint(ctx context.Context, log translog.Origin) (translog.Checkpoint, error) {
	note, err := a.get(ctx, "/v1/log/"+url.PathEscape(log.Tenant)+"/checkpoint")
	if err != nil {
		return translog.Checkpoint{}, err
	}
	key := a.Keys[log.NodeID].LogKey
	if key == nil {
		return translog.Checkpoint{}, checkpointError{fmt.Errorf("no log key of node %.160q is among the trusted keys", log.NodeID), verify.KeyNotFound}
	}
	c, err := translog.OpenCheckpoint(note, log.NodeID, log.Tenant, key)
	if err != nil {
		return c, checkpointError{fmt.Errorf("the server's checkpoint does not hold: %w", err), verify.LogProofInvalid}
	}
	return c, nil
}

// begin finds the checkpoints that the log must fit.
func (a *audit) begin(ctx context.Context) error {
	state, err := a.json(ctx, "/v1/log")
	if err != nil {
		return err
	}
	log, err := translog.ParseOrigin(state.Get("origin").Text())
	if err != nil {
		return errors.New("GET /v1/log: the reply names no certd log; check --url")
	}
	// The anchor is read first, so that it cannot be newer than the head.
	anchored, _ := state.Get("anchor").Get("size").Int()
	anchor, err := a.anchor(ctx, log, anchored)
	if err != nil {
		return err
	}
	head, err := a.checkpoint(ctx, log)
	if err != nil {
		return err
	}
	a.Head, a.Origin, a.Size = head, head.Origin.String(), head.N
	a.marks = []mark{{head.Tree, "the log's own checkpoint"}}
	if a.since != nil && a.checkSameLog(*a.since, head) {
		a.marks = append(a.marks, mark{a.since.Tree, "the saved checkpoint"})
	}
	if anchor.SeenAt.IsZero() {
		return nil
	}
	if anchor.N > head.N {
		a.faultAt(head.N, LogInconsistent, "an anchored checkpoint has %d entries and this log only %d", anchor.N, head.N)
	}
	a.marks, a.Anchored = append(a.marks, mark{anchor.Tree, "the anchored checkpoint"}), &Anchored{Size: anchor.N, Witnesses: anchor.Witnesses}
	if !anchor.StampedAt.IsZero() {
		a.Anchored.TimestampedAt = cer.FormatTime(anchor.StampedAt)
	}
	return nil
}

// anchor returns the checkpoint under which the server proves the last entry of its newest anchor.
// An earlier entry may be by a revoked key, and so be proved under an old one.
func (a *audit) anchor(ctx context.Context, log translog.Origin, size int64) (verify.Anchored, error) {
	if size <= 0 || len(a.Witnesses)+len(a.TSARoots) == 0 {
		return verify.Anchored{}, nil
	}
	line, err := a.get(ctx, fmt.Sprintf("/v1/export?format=jsonl&fromIndex=%d&toIndex=%d", size-1, size))
	if err != nil {
		return verify.Anchored{}, err
	}
	// What does not hold anchors nothing. The walk reports a damaged entry.
	pkg, _ := canon.Parse(line)
	proof, _ := translog.ParseProof(pkg.Get("proof").Text())
	anchored, _ := a.Checkpoint(proof.Checkpoint, pkg.Get("proofTimestamp").Text(), log.NodeID, log.Tenant)
	return anchored, nil
}

func (a *audit) walk(ctx context.Context) error {
	tree := a.rebuild(ctx, &a.Result, a.Head, a.marks)
	defer tree.stop()
	a.records, a.projects = a.list(ctx, "/v1/cers", a.Size), a.list(ctx, "/v1/projects", a.Size)
	defer a.records.pages.stop()
	defer a.projects.pages.stop()

	skipTo := func(index int64) error {
		a.missing(tree.given.Size, index)
		for tree.given.Size < index {
			if err := tree.add(nil); err != nil {
				return err
			}
		}
		return nil
	}
	err := a.examineAll(a.lines(ctx, a.Size), func(e *entry) error {
		if e.index < 0 {
			e.index = tree.given.Size // it has a fault, and stands where this position should
		}
		if e.index < tree.given.Size || e.index >= a.Size {
			a.faultAt(e.index, EntryOutOfPlace, "entry %d: the server gave it twice, out of order or beyond the log's end", e.index)
			return nil
		}
		if err := skipTo(e.index); err != nil {
			return err
		}
		e.checkOwner(a.Head.Origin)
		if err := tree.add(e); err != nil {
			return err
		}
		if a.options.Progress != nil {
			a.options.Progress(e.index+1, a.Size)
		}
		if !a.settle(&a.Result, e) {
			return nil
		}
		if e.signer.Event == verify.RestartEvent {
			a.Restarts = append(a.Restarts, Restart{e.index, e.signer.AttestedAt, e.content.Get("snapshot").Get("output").Get("origin").Text()})
		}
		return a.checkLists(ctx, e)
	})
	if err != nil {
		return err
	}
	return skipTo(a.Size)
}

// checkRestarts requires that the log itself accounts for its origin.
func (a *audit) checkRestarts() {
	origin := a.Head.Origin
	if origin.Epoch == 0 && len(a.Restarts) == 0 {
		return
	}
	if n := len(a.Restarts); n == 0 || (a.Restarts[n-1].Origin != "" && a.Restarts[n-1].Origin != a.Origin) {
		a.fault(LogInconsistent, "the log is named %s, but no last log.restarted event in it gives that name", origin)
	}
}

func (a *audit) summary() []string {
	sentences := []string{fmt.Sprintf("The log %s has %s under its signed checkpoint, and each is there, unchanged and listed as it was signed.",
		a.Origin, prose.Count(a.Size, "entry"))}
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if a.since != nil {
		say("It extends the saved checkpoint of %s.", prose.Count(a.since.N, "entry"))
	} else {
		say("No saved checkpoint was given, so an older or rewritten log would pass too.")
	}
	if n := len(a.Restarts); n > 0 {
		say("It was restarted under its present name at %s, as after a restore, keeping %s; any that had come after those are lost.",
			a.Restarts[n-1].At, prose.Count(a.Restarts[n-1].LogIndex, "entry"))
	}
	w := a.Anchored
	if w != nil && w.TimestampedAt != "" {
		say("The first %d were time-stamped at %s.", w.Size, w.TimestampedAt)
	}
	if w != nil && len(w.Witnesses) > 0 {
		say("The first %d are witnessed by %s.", w.Size, strings.Join(w.Witnesses, " and "))
	} else if len(a.Witnesses) > 0 {
		say("No trusted witness has cosigned any of it.")
	}
	return sentences
}
