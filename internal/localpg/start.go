//go:build unix

package localpg

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"
)

const (
	port       = "5432" // only names the socket
	socketName = ".s.PGSQL." + port
	// maxSocketPath is the smallest limit among the systems supported.
	maxSocketPath = 103

	// serveGrace lets a serve that was killed a moment ago finish dying.
	serveGrace  = time.Second
	turnTimeout = time.Minute
)

// role is what a certd process wants the database for. The process that runs
// PostgreSQL writes its role in postgres.lock.
type role string

const (
	serving role = "serve"
	command role = "command"
)

// Start runs the PostgreSQL in dataDir for certd serve, creating it if need be,
// and restarts it whenever it dies. It refuses a directory that another serve is
// using, and waits up to a minute for a command that is. ctx bounds only the
// start: PostgreSQL runs until Stop, so that the caller can drain first.
func Start(ctx context.Context, dataDir string, log *zap.Logger) (*Server, error) {
	return open(ctx, dataDir, serving, defaultSource(), log)
}

// Attach reaches the PostgreSQL in dataDir for a short command. It shares the
// one that a serve is running, or else runs it until Stop. Without a serve,
// commands take turns, each waiting up to a minute.
func Attach(ctx context.Context, dataDir string, log *zap.Logger) (*Server, error) {
	return open(ctx, dataDir, command, defaultSource(), log)
}

func open(ctx context.Context, dataDir string, as role, src source, log *zap.Logger) (*Server, error) {
	s := &Server{}
	if err := s.open(ctx, dataDir, as, src, log); err != nil {
		return nil, errors.Join(fmt.Errorf("start the private PostgreSQL: %w", err), s.Stop())
	}
	return s, nil
}

func (s *Server) open(ctx context.Context, dataDir string, as role, src source, log *zap.Logger) error {
	dataDir, err := makeDataDir(dataDir)
	if err != nil {
		return err
	}
	acct, err := chooseAccount(dataDir)
	if err != nil {
		return err
	}
	if as == serving {
		if err := s.excludeOtherServes(ctx, dataDir); err != nil {
			return err
		}
	}
	if err := s.setURL(dataDir); err != nil {
		return err
	}
	shared, err := s.awaitTurn(ctx, dataDir, as, log)
	if err != nil || shared {
		return err
	}
	c := &cluster{dir: filepath.Join(dataDir, ClusterDir), url: s.url, account: acct, log: log}
	if err := c.prepare(ctx, src); err != nil {
		return err
	}
	stop, err := c.supervise(ctx)
	if err != nil {
		return err
	}
	s.holds = append(s.holds, stop)
	return nil
}

// makeDataDir creates dir if need be and returns its real, absolute path.
func makeDataDir(dir string) (string, error) {
	if err := os.MkdirAll(dir, dataDirMode()); err != nil {
		return "", fmt.Errorf("create the data directory: %w; choose another with --data-dir", err)
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", fmt.Errorf("resolve the data directory: %w", err)
	}
	return filepath.EvalSymlinks(abs)
}

func (s *Server) excludeOtherServes(ctx context.Context, dataDir string) error {
	l, err := s.openLock(filepath.Join(dataDir, "serve.lock"))
	if err != nil {
		return err
	}
	busy := fmt.Errorf("another certd serve is using %s: stop it, or choose another directory with --data-dir", dataDir)
	return poll(ctx, serveGrace, busy, func() (bool, error) { return tryLock(l) })
}

// awaitTurn returns once this process may run PostgreSQL or, for a command, can
// share a serve's. It never shares another command's, which could stop under it.
func (s *Server) awaitTurn(ctx context.Context, dataDir string, as role, log *zap.Logger) (shared bool, err error) {
	l, err := s.openLock(filepath.Join(dataDir, "postgres.lock"))
	if err != nil {
		return false, err
	}
	announce := sync.OnceFunc(func() {
		log.Info("waiting for another certd process that is using the database", zap.String("dir", dataDir))
	})
	busy := fmt.Errorf("another certd process has kept the database in %s busy for %v: try again later", dataDir, turnTimeout)
	err = poll(ctx, turnTimeout, busy, func() (bool, error) {
		mine, err := tryLock(l)
		if err != nil {
			return false, err
		}
		if mine {
			return true, writeRole(l, as)
		}
		// The role is read last: a holder writes it before its PostgreSQL can answer.
		shared = as == command && answers(ctx, s.url) && readRole(l) == serving
		if !shared {
			announce()
		}
		return shared, nil
	})
	return shared, err
}

func (s *Server) setURL(dataDir string) error {
	// A socket's path is short, and clients split a host at commas.
	if len(filepath.Join(dataDir, ClusterDir, socketName)) > maxSocketPath || strings.Contains(dataDir, ",") {
		alias, release, err := shortAlias(dataDir)
		if err != nil {
			return fmt.Errorf("make a short path to the socket in %s: %w", dataDir, err)
		}
		s.holds = append(s.holds, release)
		dataDir = alias
	}
	// libpq does not read + as a space.
	host := strings.ReplaceAll(url.QueryEscape(filepath.Join(dataDir, ClusterDir)), "+", "%20")
	s.url = "postgres://certd@/certd?host=" + host + "&port=" + port + "&sslmode=disable"
	return nil
}

func answers(ctx context.Context, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	return err == nil && conn.Close(ctx) == nil
}
