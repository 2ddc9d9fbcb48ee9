package notary

import (
	"bytes"
	"context"
	"errors"
	"time"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/parallel"
	"certd/internal/refusal"
	"certd/internal/store"
)

// A sealing is one record on its way to the log.
type sealing struct {
	request intake.Record
	record  cer.Record
	write   store.Write

	pkg Package
	err error
}

// Seal seals, signs and stores one record, and returns once it is durable.
func (n *Notary) Seal(ctx context.Context, key *auth.Key, request intake.Record) (Package, error) {
	s := []sealing{{request: request}}
	n.prepare(key, &s[0])
	n.commit(ctx, key, s)
	return s[0].pkg, s[0].err
}

// Preview seals a draft without signing or storing it.
func (n *Notary) Preview(key *auth.Key, d cer.Draft) (cer.Record, error) {
	if err := key.Need(auth.Seal, d.AppID); err != nil {
		return cer.Record{}, err
	}
	return n.seal(n.actor(key), d)
}

// pieceSize is how many records of a large batch share a commit.
const pieceSize = 256

// SealEach seals count records in order. read is called from several goroutines
// at once, and report in order from one. Each record succeeds or fails alone.
func (n *Notary) SealEach(ctx context.Context, key *auth.Key, count int, read func(i int) (intake.Record, error), report func(i int, p Package, err error)) {
	// While one piece commits, the next is sealed.
	var committing chan struct{}
	var last []sealing
	var outage error
	finish := func(first int) {
		if committing != nil {
			<-committing
		}
		for i, s := range last {
			if report(first-len(last)+i, s.pkg, s.err); errors.Is(s.err, store.ErrUnavailable) {
				outage = s.err
			}
		}
	}
	for first := 0; first < count; first += pieceSize {
		piece := make([]sealing, min(pieceSize, count-first))
		n.preparePiece(key, piece, func(i int) (intake.Record, error) { return read(first + i) })
		finish(first)
		for i := range piece {
			if piece[i].err == nil {
				piece[i].err = outage // rather than wait for the database once for each piece
			}
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			n.commit(ctx, key, piece)
		}()
		committing, last = done, piece
	}
	finish(count)
}

// turnWait bounds the wait for a turn, so that one slow batch cannot hold up the others.
const turnWait = 100 * time.Millisecond

// preparePiece uses every core, so batches take turns at it, and leave a thread free for single requests.
func (n *Notary) preparePiece(key *auth.Key, piece []sealing, read func(i int) (intake.Record, error)) {
	select {
	case n.batchTurn <- struct{}{}:
		defer func() { <-n.batchTurn }()
	case <-time.After(turnWait):
	}
	parallel.Each(len(piece), func(i int) {
		s := &piece[i]
		if s.request, s.err = read(i); s.err == nil {
			n.prepare(key, s)
		}
	})
}

// prepare does all that needs no database.
func (n *Notary) prepare(key *auth.Key, s *sealing) {
	by := n.actor(key)
	var kind cer.Kind
	if s.record, kind, s.err = n.accept(key, by, s.request); s.err == nil {
		s.write.Entries = []*store.Entry{n.issue(by, s.record, kind, "")}
	}
}

// accept seals a draft or checks a ready-made record, if the key may store it.
func (n *Notary) accept(key *auth.Key, by actor, request intake.Record) (cer.Record, cer.Kind, error) {
	if !request.Ready.Exists() {
		if err := key.Need(auth.Seal, request.Draft.AppID); err != nil {
			return cer.Record{}, "", err
		}
		record, err := n.seal(by, request.Draft)
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			for i := range refused.Places {
				refused.Places[i].Pointer = request.At + refused.Places[i].Pointer
			}
		}
		if err == nil && request.Draft.Meta.Get("attestation").Exists() {
			// A verifier takes that member for a receipt.
			sealed, _ := canon.Parse(record.JSON) // just written
			err = n.admit(sealed, request.At, false)
		}
		return record, request.Draft.Kind, err
	}
	record := cer.Read(request.Ready)
	if err := key.Need(auth.Seal, record.AppID); err != nil {
		return record, "", err
	}
	return record, cer.Execution, n.admit(request.Ready, request.At, false)
}

// commit stores the sealings that have not failed, and answers each repeat from what is stored.
func (n *Notary) commit(ctx context.Context, key *auth.Key, sealings []sealing) {
	writes := make([]*store.Write, 0, len(sealings))
	for i := range sealings {
		if sealings[i].err == nil {
			writes = append(writes, &sealings[i].write)
		}
	}
	if len(writes) == 0 {
		return
	}
	n.store.CommitEach(ctx, key.Tenant, writes)

	var repeats []*sealing
	var ids []store.Key
	for i := range sealings {
		switch s := &sealings[i]; {
		case s.err != nil:
		case s.write.Err == nil:
			s.pkg = recordPackage(s.write.Entries[0], s.record, true)
		case errors.Is(s.write.Err, store.ErrConflict):
			repeats, ids = append(repeats, s), append(ids, n.store.EntryKey(key.Tenant, s.record.ExecutionID, false))
		default:
			s.err = s.write.Err
		}
	}
	if len(repeats) == 0 {
		return
	}
	// The repeats have just waited for a commit, so what they find here is durable.
	stored, err := n.store.EntriesByKey(ctx, key.Tenant, ids)
	for i, s := range repeats {
		if first := stored[ids[i]]; err != nil {
			s.err = err
		} else if first == nil {
			s.err = errContended
		} else {
			s.pkg, s.err = n.repeat(key, s.request, first)
		}
	}
}

// repeat answers a request whose id is already stored: with the first reply if it asks for the same.
func (n *Notary) repeat(key *auth.Key, request intake.Record, first *store.Entry) (Package, error) {
	stored, err := parseBody(first)
	if err != nil {
		return Package{}, err
	}
	again := cer.Read(request.Ready)
	if !request.Ready.Exists() {
		if again, err = n.seal(n.actor(key), request.Draft.Repeating(stored)); err != nil {
			return Package{}, err
		}
	}
	if again.Hash != first.Hash {
		return Package{}, mutation("executionId", request.At)
	}
	again.Signals = cer.SignalsOf(stored)
	return recordPackage(asSeenBy(key, first, again), again, false), nil
}

func canRead(key *auth.Key, e *store.Entry, appID string) bool {
	return key.CanRead(appID, packageOf(e).Signer().Principal)
}

// asSeenBy returns a stored entry for a key that has sent a record with its hash. That
// shows no knowledge of what the hash leaves out, so a key that may not read it gets its own copy back.
func asSeenBy(key *auth.Key, stored *store.Entry, sent cer.Record) *store.Entry {
	if canRead(key, stored, sent.AppID) {
		return stored
	}
	own := *stored
	own.Body = sent.JSON
	return &own
}

// mayAdopt refuses to put a stored record into a key's project if that would show the key more than it sent.
func mayAdopt(key *auth.Key, stored *store.Entry, sent cer.Record) error {
	if bytes.Equal(stored.Body, sent.JSON) || canRead(key, stored, sent.AppID) {
		return nil
	}
	have, err := parseBody(stored)
	if err != nil {
		return err
	}
	given, _ := canon.Parse(sent.JSON) // sealed or admitted already
	for name, v := range have.Members() {
		if !v.Equal(given.Get(name.String())) {
			return refusal.Forbidden.New("another key stored this record with other members outside its hash, such as meta; " +
				"only a key that may read it can put it in a project")
		}
	}
	return nil
}

func mutation(id, at string) *refusal.Error {
	return refusal.Mutation.New("this %s is already stored with other content, and evidence is never replaced; use a new id", id).At(at)
}
