package evidence

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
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

var errLongLine = errors.New("a line is too long")

// readBatches sends the lines of r, each of at most limit bytes. If reading fails, it sends the whole lines before that.
func readBatches(r io.Reader, limit int, send func([][]byte) error) error {
	in := bufio.NewReaderSize(r, 256<<10)
	var batch [][]byte
	for size := 0; ; {
		line, err := readLine(in, limit)
		if len(line) > 0 {
			batch, size = append(batch, line), size+len(line)
		}
		if len(batch) > 0 && (err != nil || len(batch) == batchLines || size >= batchBytes) {
			if err := send(batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a stream cut short
			return nil
		} else if err != nil {
			return err
		}
	}
}

func readLine(in *bufio.Reader, limit int) ([]byte, error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := in.ReadSlice('\n')
		switch size += len(piece); {
		case size > limit:
			return nil, fmt.Errorf("%w: it has more than %d bytes", errLongLine, limit)
		case errors.Is(err, bufio.ErrBufferFull):
			pieces = append(pieces, bytes.Clone(piece))
		case err == nil || err == io.EOF:
			return bytes.Join(append(pieces, piece), nil), err
		default:
			return nil, err
		}
	}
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
