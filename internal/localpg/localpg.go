// Package localpg runs certd's private PostgreSQL as a child process, reachable
// only through a Unix socket that other users cannot open.
//
// It keeps three things in the data directory:
//
//	postgres/      the cluster and its socket
//	postgres.lock  locked by whichever certd command is running PostgreSQL
//	serve.lock     locked by the one certd serve
//
// The kernel drops a lock with its holder, so none is ever stale.
package localpg

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// ClusterDir is the cluster's directory inside the data directory.
const ClusterDir = "postgres"

// DefaultDataDir returns where certd keeps its data unless told otherwise.
func DefaultDataDir() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/lib/certd", nil
	}
	// The XDG specification says to ignore a relative path.
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "certd"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("choose a data directory: %w; pass --data-dir", err)
	}
	return filepath.Join(home, ".local", "share", "certd"), nil
}

// Server is a handle on the private PostgreSQL.
type Server struct {
	url string

	mu    sync.Mutex
	holds []func() error // what Stop releases, last first
}

// URL returns the connection URL of the certd database. It stays the same when
// PostgreSQL restarts, and is valid until Stop. Another process should call
// Attach for a URL of its own.
func (s *Server) URL() string { return s.url }

// Stop shuts PostgreSQL down if this Server started it, and frees the data
// directory. Calling it again does nothing.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	for _, release := range slices.Backward(s.holds) {
		err = errors.Join(err, release())
	}
	s.holds = nil
	return err
}
