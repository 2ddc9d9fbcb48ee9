//go:build unix

package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// openLock opens a lock file, unlocked, and keeps it until Stop.
func (s *Server) openLock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, fmt.Errorf("%w; run certd as the owner of that directory, or choose another with --data-dir", err)
	}
	s.holds = append(s.holds, f.Close)
	return f, nil
}

// tryLock reports whether f is now locked. The lock lasts until every copy of
// the descriptor is closed, including those that children inherit.
func tryLock(f *os.File) (bool, error) {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("lock %s: %w", f.Name(), err)
	}
	return true, nil
}

func writeRole(lock *os.File, r role) error {
	if _, err := lock.WriteAt([]byte(r), 0); err != nil {
		return err
	}
	return lock.Truncate(int64(len(r)))
}

func readRole(lock *os.File) role {
	buf := make([]byte, 16)
	n, _ := lock.ReadAt(buf, 0) // always short of the buffer
	return role(buf[:n])
}

// poll calls done until it reports true or fails. After limit it returns late.
func poll(ctx context.Context, limit time.Duration, late error, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
