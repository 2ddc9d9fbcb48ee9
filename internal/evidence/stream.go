package evidence

import (
	"bufio"
	"bytes"
	"context"
	"io"

	"certd/internal/parallel"
)

// A feed runs a producer a little ahead of its reader.
type feed[T any] struct {
	items  chan T
	err    error // set before items is closed
	cancel context.CancelFunc
}

// newFeed starts produce, whose send fails once the feed is stopped.
func newFeed[T any](ctx context.Context, produce func(ctx context.Context, send func(T) error) error) *feed[T] {
	ctx, cancel := context.WithCancel(ctx)
	f := &feed[T]{items: make(chan T, 2), cancel: cancel}
	go func() {
		defer close(f.items)
		f.err = produce(ctx, func(item T) error {
			select {
			case f.items <- item:
				return ctx.Err()
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return f
}

// next returns the next item. At the end, ok is false and err is the producer's.
func (f *feed[T]) next() (item T, ok bool, err error) {
	if item, ok = <-f.items; !ok {
		err = f.err
	}
	return item, ok, err
}

// stop ends the producer, and waits for it.
func (f *feed[T]) stop() {
	f.cancel()
	for range f.items {
		continue
	}
}

// The bounds of a batch of lines, which is shared out over the cores.
const (
	batchLines = 512
	batchBytes = 4 << 20
)

// readBatches sends the lines of r, each of at most limit bytes. If reading fails, it sends the whole lines before that.
func readBatches(r io.Reader, limit int, send func([][]byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, min(limit, 256<<10)), limit)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		return bufio.ScanLines(data, atEOF && lines.Err() == nil)
	})
	var batch [][]byte
	for size, more := 0, true; more; {
		if more = lines.Scan(); more {
			batch, size = append(batch, bytes.Clone(lines.Bytes())), size+len(lines.Bytes())
		}
		if len(batch) > 0 && (!more || len(batch) == batchLines || size >= batchBytes) {
			if err := send(batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return lines.Err()
}

// examineAll examines the lines of a feed on all cores, hands them to use in order, and stops the feed.
func (x *examiner) examineAll(lines *feed[[][]byte], use func(*entry) error) error {
	defer lines.stop()
	for {
		batch, ok, err := lines.next()
		if !ok {
			return err
		}
		entries := make([]entry, len(batch))
		parallel.Each(len(batch), func(i int) { entries[i] = x.examine(batch[i]) })
		for i := range entries {
			if err := use(&entries[i]); err != nil {
				return err
			}
		}
	}
}

func linesOf(r io.Reader, limit int) *feed[[][]byte] {
	return newFeed(context.Background(), func(_ context.Context, send func([][]byte) error) error { return readBatches(r, limit, send) })
}
