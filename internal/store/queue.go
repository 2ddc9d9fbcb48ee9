package store

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"certd/internal/auth"
)

// A batch takes what has queued, up to these sizes. A single write may exceed them.
const (
	maxBatchRows  = 1024
	maxBatchBytes = 4 << 20
	maxQueued     = 4096
)

// A Write is rows that are stored together or not at all. An empty Write
// stores nothing but still waits for a commit, after which all that its caller
// read before is as durable as a write of its own.
type Write struct {
	// Entries get consecutive log positions, which are set on them.
	Entries  []*Entry
	Workflow *Workflow
	Steps    []Step
	// Project describes the last of Entries.
	Project *Project
	Action  *Action
	// Controls are changes to the tenant's. Only a write made with Exclusively may have any.
	Controls Controls

	// Err is the result: nil, ErrConflict, or a failure.
	Err error
}

// A job is one caller's wait for a commit.
type job struct {
	ctx    context.Context
	writes []*Write
	// prepare, if set, makes the job's write under the log's lock. Such a job is committed alone.
	prepare func(context.Context, *Tx) (*Write, error)
	queued  time.Time
	done    chan error
}

// Commit stores one write, and returns once it is durable.
func (s *Store) Commit(ctx context.Context, t auth.Tenant, w *Write) error {
	s.CommitEach(ctx, t, []*Write{w})
	return w.Err
}

// CommitEach stores writes in order, in one commit, and sets the result on each.
func (s *Store) CommitEach(ctx context.Context, t auth.Tenant, writes []*Write) {
	for _, w := range writes {
		s.derive(t, w) // here, to keep the writer's goroutine for what must be serial
	}
	if err := s.submit(t, &job{ctx: ctx, writes: writes}); err != nil {
		for _, w := range writes {
			w.Err = err
		}
	}
}

// A Tx is a transaction that holds a tenant's lock: no replica changes that tenant until it ends.
type Tx struct {
	Reader
	Tenant auth.Tenant
	// Size is the position that the next entry gets.
	Size int64
}

// Exclusively runs prepare under the tenant's lock, and commits its changes together with the write it returns.
func (s *Store) Exclusively(ctx context.Context, t auth.Tenant, prepare func(context.Context, *Tx) (*Write, error)) error {
	return s.submit(t, &job{ctx: ctx, prepare: prepare})
}

// submit waits even if the caller has gone: the writer bounds the wait, and owns the job's memory until then.
func (s *Store) submit(t auth.Tenant, j *job) error {
	j.queued, j.done = time.Now(), make(chan error, 1)
	w := s.writerOf(t)
	w.mu.Lock()
	full, lead := len(w.queue) >= maxQueued, !w.busy
	if !full {
		w.queue, w.busy = append(w.queue, j), true
	}
	w.mu.Unlock()
	if full {
		return ErrBusy
	}
	// A lone request commits on its own goroutine, which saves two wake-ups. If others have queued by then, a new one serves them.
	if lead && w.serve() {
		go w.drain()
	}
	return <-j.done
}

func (s *Store) writerOf(t auth.Tenant) *writer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writers[t.ID] == nil {
		s.writers[t.ID] = &writer{Store: s, tenant: t, facets: map[Key]bool{}}
	}
	return s.writers[t.ID]
}

func (w *writer) drain() {
	for more := true; more; {
		runtime.Gosched() // the requests that are ready to run join this batch
		more = w.serve()
	}
}

// serve commits one batch, and reports whether its caller must serve another.
func (w *writer) serve() (more bool) {
	if batch := w.gather(); len(batch) > 0 {
		err := w.commitSafely(batch)
		for _, j := range batch {
			j.done <- err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.busy = len(w.queue) > 0
	return w.busy
}

// commitSafely keeps a panic in one job from leaving the tenant without a writer.
func (w *writer) commitSafely(batch []*job) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			w.alone, err = false, fmt.Errorf("a commit panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	return w.commit(batch)
}

func (w *writer) gather() (batch []*job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for rows, bytes := 0, 0; len(w.queue) > 0 && rows < maxBatchRows && bytes < maxBatchBytes; {
		j := w.queue[0]
		if len(batch) > 0 && (j.prepare != nil || batch[0].prepare != nil) {
			break
		}
		w.queue[0], w.queue = nil, w.queue[1:]
		if j.ctx.Err() != nil || time.Since(j.queued) > waitLimit {
			j.done <- ErrBusy
			continue
		}
		batch = append(batch, j)
		for _, write := range j.writes {
			rows += 1 + len(write.Steps)
			for _, e := range write.Entries {
				bytes += len(e.Body)
			}
		}
	}
	return batch
}
