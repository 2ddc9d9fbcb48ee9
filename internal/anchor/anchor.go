// Package anchor has outsiders vouch for each tenant's checkpoints: C2SP
// witnesses cosign them, and an RFC 3161 authority stamps them. It is
// background work, and every replica does it without knowing of the others.
package anchor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"certd/internal/auth"
	"certd/internal/store"
	"certd/internal/translog"
)

// maxSkew is how far a peer's clock may be ahead. An anchor dated in the future would precede no revocation.
const maxSkew = 5 * time.Minute

// An Anchorer is one replica's dealings with its peers.
type Anchorer struct {
	store     *store.Store
	followers []*follower
	patience  time.Duration
	now       func() time.Time
	log       *zap.Logger
	running   *sync.WaitGroup
}

// New returns an Anchorer, and registers its metrics. Its calls to peers are counted in running.
func New(c Config, s *store.Store, now func() time.Time, log *zap.Logger, metrics prometheus.Registerer, running *sync.WaitGroup) *Anchorer {
	a := &Anchorer{store: s, patience: c.Interval / 2, now: now, log: log, running: running}
	for _, p := range c.peers() {
		a.followers = append(a.followers, follow(p, now, metrics))
	}
	return a
}

// Round sends a tenant's checkpoint to each peer that has not vouched for it.
// It does not wait for them, so a silent one holds up no other peer and no
// other tenant. Rounds for one tenant must not overlap.
func (a *Anchorer) Round(ctx context.Context, t auth.Tenant) error {
	c, err := a.store.Checkpoint(ctx, t)
	if err != nil || c.N == 0 {
		return err
	}
	due, err := a.due(ctx, t, c)
	if err != nil || len(due) == 0 {
		return err
	}
	if err := a.settle(ctx, t, c); err != nil {
		return fmt.Errorf("make the checkpoint durable: %w", err)
	}
	answers := make(chan answer, len(due))
	for _, f := range due {
		r := &request{Checkpoint: c, prover: a.store.Prover(ctx, t, c), known: f.begin(t)}
		a.running.Go(func() {
			v, err := a.ask(ctx, f, r)
			answers <- answer{f, v, err}
		})
	}
	a.running.Go(func() { a.collect(ctx, t, c, answers) })
	return nil
}

// due returns the peers to ask, less those whose word another replica has stored.
func (a *Anchorer) due(ctx context.Context, t auth.Tenant, c translog.Checkpoint) ([]*follower, error) {
	var due []*follower
	for _, f := range a.followers {
		if f.due(t, c, a.now()) {
			due = append(due, f)
		}
	}
	if len(due) == 0 {
		return nil, nil
	}
	stored, err := a.store.AnchorOf(ctx, t, c.N)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return slices.DeleteFunc(due, func(f *follower) bool {
		done := holds(stored, c) && f.vouches(stored, c)
		if done {
			f.caughtUp(t, c)
		}
		return done
	}), nil
}

// holds reports whether an anchor is a well-formed one of this checkpoint.
func holds(anchor store.Anchor, c translog.Checkpoint) bool {
	return bytes.HasPrefix(anchor.Checkpoint, c.Note) && signatures(anchor.Checkpoint) != nil
}

// settle waits until no failover can lose c: a witness that saw a lost checkpoint would refuse the log for good.
func (a *Anchorer) settle(ctx context.Context, t auth.Tenant, c translog.Checkpoint) error {
	if err := a.store.Commit(ctx, t, &store.Write{}); err != nil {
		return err
	}
	// The commit may have been on a new primary, which never had c.
	head, err := a.store.Checkpoint(ctx, t)
	if err == nil && head.Tree != c.Tree {
		_, err = a.store.Prover(ctx, t, head).ProveGrowth(c.Tree)
	}
	return err
}

func (a *Anchorer) ask(ctx context.Context, f *follower, r *request) (voucher, error) {
	f.calls <- struct{}{} // each holder is bounded by replyTime, and ends with ctx
	defer func() { <-f.calls }()
	v, err := f.ask(ctx, r)
	if ahead := v.at.Sub(a.now()); err == nil && ahead > maxSkew {
		err = fmt.Errorf("its clock is %s ahead of this server's", ahead.Round(time.Second))
	}
	return v, err
}

type answer struct {
	from *follower
	voucher
	err error
}

// collect stores together the answers that come soon, so that a package does
// not get an anchor with only the quickest peer's word. Later ones are added.
func (a *Anchorer) collect(ctx context.Context, t auth.Tenant, c translog.Checkpoint, answers <-chan answer) {
	var held []answer
	patience := time.After(a.patience)
	for left := cap(answers); left > 0; {
		select {
		case <-patience:
			patience = nil
		case next := <-answers:
			if left--; next.err == nil {
				held = append(held, next)
			} else {
				a.finish(ctx, t, c, next.from, next.err)
			}
		}
		if len(held) > 0 && (patience == nil || left == 0) {
			err := a.store.ChangeAnchor(ctx, t, c.N, func(anchor *store.Anchor) error { return a.merge(anchor, c, held) })
			for _, saved := range held {
				a.finish(ctx, t, c, saved.from, err)
			}
			held = nil
		}
	}
}

// merge adds answers to an anchor. What is there already stays, and so does its
// date: the earliest word is the one that can precede a revocation.
func (a *Anchorer) merge(anchor *store.Anchor, c translog.Checkpoint, answers []answer) error {
	if !holds(*anchor, c) {
		*anchor = store.Anchor{Size: c.N, At: a.now(), Checkpoint: c.Note}
		for _, answer := range answers {
			if answer.at.After(anchor.At) {
				anchor.At = answer.at // a verifier goes by the peer's clock
			}
		}
	}
	for _, answer := range answers {
		if !answer.from.vouches(*anchor, c) {
			if err := answer.addTo(anchor); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Anchorer) finish(ctx context.Context, t auth.Tenant, c translog.Checkpoint, f *follower, err error) {
	if ahead, ok := errors.AsType[aheadError](err); ok {
		var head translog.Checkpoint
		// A witness that is no further than the log was given a newer checkpoint by another replica.
		if head, err = a.store.Checkpoint(ctx, t); err == nil && head.N < ahead.size {
			err = ahead
		}
	}
	if err == nil {
		f.caughtUp(t, c)
	} else if ctx.Err() == nil {
		a.log.Warn("a checkpoint was not anchored", zap.String("peer", f.Name()), zap.String("tenant", t.Name), zap.Int64("size", c.N), zap.Error(err))
		f.failed(t)
	}
}
