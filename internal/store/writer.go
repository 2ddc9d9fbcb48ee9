package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"certd/internal/auth"
	"certd/internal/translog"
)

// A writer commits one tenant's jobs. It takes whatever has queued, with no
// timer: a lone request is not delayed, and a crowd shares one commit.
type writer struct {
	*Store
	tenant auth.Tenant

	mu    sync.Mutex
	queue []*job
	// busy is set while some goroutine serves the queue. Only that one touches the fields below.
	busy bool

	// head is where this process's last commit left the log. No later head may contradict it.
	head head
	// alone is set while nothing has contested the head, so that a commit needs no read and no lock first.
	alone bool
	// facets are those known to be stored.
	facets map[Key]bool
}

// commit stores a batch. It first assumes that the head has not moved and that
// nothing is a repeat, which takes one round trip. If the database disagrees
// or does not answer, it takes the lock and looks. Had the first try been
// committed after all, its writes now show as repeats, like any other retry.
func (w *writer) commit(batch []*job) error {
	// No caller's context reaches here: a COMMIT is never cancelled because a client left.
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	began, prepare := time.Now(), batch[0].prepare
	var writes []*Write
	for _, j := range batch {
		writes = append(writes, j.writes...)
	}

	var next head
	var err error
	before := w.head
	if w.alone = w.alone && prepare == nil && len(inPieces(entriesOf(writes))) == 1; w.alone {
		next, err = w.extend(ctx, w.tenant, before, writes, w.facets)
		w.alone = err == nil
	}
	if !w.alone {
		before, next, err = w.commitLocked(ctx, writes, prepare)
	}

	if declined, ok := errors.AsType[declinedError](err); ok {
		return declined.error
	}
	w.record(err, next.Size-before.Size, time.Since(began))
	if err == nil {
		w.head = next
	}
	return err
}

// A declinedError comes from a job's own prepare, and says nothing about the database.
type declinedError struct{ error }

func (w *writer) commitLocked(ctx context.Context, writes []*Write, prepare func(context.Context, *Tx) (*Write, error)) (before, next head, err error) {
	contested := false
	w.alone = false
	clear(w.facets) // an erasure may have removed some
	err = w.transact(ctx, func(ctx context.Context, tx pgx.Tx) (err error) {
		r := w.in(tx)
		if before, err = r.lockHead(ctx, w.tenant, w.head); err != nil {
			return err
		}
		if prepare != nil {
			write, err := prepare(ctx, &Tx{Reader: r, Tenant: w.tenant, Size: before.Size})
			if err != nil {
				return declinedError{err}
			}
			w.derive(w.tenant, write)
			writes = []*Write{write}
		}
		fresh, err := r.sift(ctx, w.tenant, writes)
		if err != nil {
			return err
		}
		if prepare != nil && len(fresh) == 0 {
			return declinedError{ErrConflict}
		}
		contested = len(fresh) < len(writes) || (w.head.mac != nil && before.Size != w.head.Size)
		next, err = r.extend(ctx, w.tenant, before, fresh, w.facets)
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == uniqueViolation && pgErr.ConstraintName == "entries_pkey" {
			return untrusted(w.tenant, "it holds entries beyond the %d of its stored head", before.Size)
		}
		return err
	})
	if w.alone = err == nil && !contested; err != nil {
		clear(w.facets)
	}
	if hasState(err, readOnlyTransaction) {
		w.pool.Reset() // the server was demoted; new connections look for the primary
	}
	if _, declined := errors.AsType[declinedError](err); !declined && !isUntrusted(err) && !errors.Is(err, ErrUnavailable) {
		err = failed("commit", err)
	}
	return before, next, err
}

func (w *writer) record(err error, entries int64, took time.Duration) {
	result := "committed"
	switch {
	case isUntrusted(err):
		result = "refused"
	case err != nil:
		result = "failed"
	default:
		w.metrics.batchSize.Observe(float64(entries))
		w.metrics.entries.Add(float64(entries))
		w.metrics.commitTime.Observe(took.Seconds())
	}
	w.metrics.commits.WithLabelValues(result).Inc()
}

func entriesOf(writes []*Write) []*Entry {
	var entries []*Entry
	for _, write := range writes {
		entries = append(entries, write.Entries...)
	}
	return entries
}

// inPieces cuts entries up so that a large project is never copied whole on its way to the database.
func inPieces(entries []*Entry) (pieces [][]*Entry) {
	start, bytes := 0, 0
	for i, e := range entries {
		if bytes >= 2*maxBatchBytes {
			pieces, start, bytes = append(pieces, entries[start:i]), i, 0
		}
		bytes += len(e.Body)
	}
	return append(pieces, entries[start:])
}

// packs holds buffers for queueEntries.
var packs = sync.Pool{New: func() any { return new([]byte) }}

// extend adds writes to the log at before. It fails whole if the head is elsewhere.
// On a pool each piece would be a transaction, so there it takes only one. facets are those known to be stored.
func (r Reader) extend(ctx context.Context, t auth.Tenant, before head, writes []*Write, facets map[Key]bool) (next head, err error) {
	next, entries := before, entriesOf(writes)
	var steps []Step
	for _, write := range writes {
		if steps = append(steps, write.Steps...); write.Controls != nil {
			if next.controls, err = r.govern(ctx, t, write.Controls); err != nil {
				return next, err
			}
		}
	}

	// The head moves first, since its row is the lock, but where to is known only once the leaves are hashed.
	b := new(pgx.Batch)
	advance := b.Queue(`SELECT advance_log($1, $2, $3, $4, $5)`)
	next.Tree = queueLeaves(b, t.ID, before.Tree, entries)
	next = r.vouched(t, next)
	advance.Arguments = []any{t.ID, before.mac, next.Size, next.Edge(), next.mac}

	queueFacets(b, t.ID, entries, facets)
	packed := packs.Get().(*[]byte)
	defer packs.Put(packed)
	for i, piece := range inPieces(entries) {
		if i > 0 {
			if err := r.db.SendBatch(ctx, b).Close(); err != nil {
				return next, err
			}
			b = new(pgx.Batch)
		}
		*packed = queueEntries(b, t.ID, piece, (*packed)[:0])
	}
	queueSteps(b, t.ID, steps)
	for _, write := range writes {
		write.Workflow.queue(b, t.ID)
		write.Action.queue(b, t.ID)
		if write.Project != nil {
			write.Project.queue(b, t.ID, write.Entries[len(write.Entries)-1].Index)
		}
	}
	for start := before.Size - before.Size%translog.TileWidth; start+translog.TileWidth <= next.Size; start += translog.TileWidth {
		b.Queue(`SELECT close_block($1, $2)`, t.ID, start)
	}
	return next, r.db.SendBatch(ctx, b).Close()
}
