package anchor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"certd/internal/store"
	"certd/internal/translog"
)

// An aheadError says that a witness has cosigned more entries than it was offered.
type aheadError struct{ size int64 }

func (e aheadError) Error() string {
	return fmt.Sprintf("it has cosigned %d entries, more than the log has; %s", e.size, forkAdvice)
}

const forkAdvice = "if the database was restored from a backup, run `certd log restart`; if not, run `certd audit`"

var errFork = errors.New("it has cosigned another history of this log; " + forkAdvice)

// maxConflicts bounds how often other replicas may move a witness while this one tries.
const maxConflicts = 4

// ask speaks add-checkpoint of c2sp.org/tlog-witness.
func (w Witness) ask(ctx context.Context, r *request) (voucher, error) {
	if r.known > r.N {
		r.known = 0 // which makes the witness say where it is
	}
	for range maxConflicts {
		body, err := r.addCheckpoint()
		if err != nil {
			return voucher{}, err
		}
		status, reply, err := post(ctx, w.URL.JoinPath("add-checkpoint"), "text/plain; charset=utf-8", body)
		if err != nil {
			return voucher{}, err
		}
		switch status {
		case http.StatusOK:
			return w.accept(r.Checkpoint, reply)
		case http.StatusConflict:
			if err := r.correct(reply); err != nil {
				return voucher{}, err
			}
		case http.StatusUnprocessableEntity:
			return voucher{}, errFork
		case http.StatusForbidden, http.StatusNotFound:
			return voucher{}, fmt.Errorf("%w; check its URL, and give its operator the origin and verifierKey from GET /v1/log", unexpected(status))
		default:
			return voucher{}, unexpected(status)
		}
	}
	return voucher{}, fmt.Errorf("it named another size %d times in a row", maxConflicts)
}

func (r *request) addCheckpoint() ([]byte, error) {
	proof, err := r.prover.ProveGrowthFrom(r.known)
	body := fmt.Appendf(nil, "old %d\n", r.known)
	for _, hash := range proof {
		body = fmt.Appendln(body, hash)
	}
	return slices.Concat(body, []byte("\n"), r.Note), err
}

// correct takes the witness's size from a 409. An error means that asking again is of no use.
func (r *request) correct(reply []byte) error {
	size, err := strconv.ParseInt(strings.TrimSuffix(string(reply), "\n"), 10, 64)
	switch {
	case r.known == r.N && (err != nil || size == r.N):
		return errFork // the sizes agree, so the roots do not
	case err != nil || size < 0:
		return fmt.Errorf("%w without its size", unexpected(http.StatusConflict))
	case size > r.N:
		return aheadError{size}
	}
	r.known = size
	return nil
}

// accept takes this witness's signature from a reply, and leaves any others.
func (w Witness) accept(c translog.Checkpoint, reply []byte) (voucher, error) {
	c.Note = slices.Concat(c.Note, reply)
	valid := c.Cosignatures([]translog.Witness{w.Key})
	if len(valid) == 0 {
		return voucher{}, errors.New("its reply has no valid cosignature by the key in --witness")
	}
	signature := valid[0].Signature
	return voucher{valid[0].At, func(a *store.Anchor) (err error) {
		// A signature of this witness that is there already is damaged, and would hide the new one.
		others := slices.DeleteFunc(signatures(a.Checkpoint), func(s note.Signature) bool { return s.Name == signature.Name && s.Hash == signature.Hash })
		a.Cosigned = true
		a.Checkpoint, err = note.Sign(&note.Note{Text: c.Body(), UnverifiedSigs: append(others, signature)})
		return err
	}}, nil
}

func (w Witness) vouches(a store.Anchor, c translog.Checkpoint) bool {
	c.Note = a.Checkpoint
	return a.Cosigned && len(c.Cosignatures([]translog.Witness{w.Key})) > 0
}

// signatures returns the unchecked signatures of a note, or none if it is malformed.
func signatures(signed []byte) []note.Signature {
	_, err := note.Open(signed, note.VerifierList())
	if unverified, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		return unverified.Note.UnverifiedSigs
	}
	return nil
}
