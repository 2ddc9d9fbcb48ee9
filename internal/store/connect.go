package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("read the database URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = int32(max(8, 2*runtime.GOMAXPROCS(0)))
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	config.PingTimeout = cmp.Or(config.PingTimeout, 2*time.Second)
	// The queries need the server to describe their arguments, whatever mode the URL asks for.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	return config, nil
}

// behindPooler reports whether conn reaches PostgreSQL through a pooler, which makes up the process id it announces.
func behindPooler(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid int64
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&pid)
	return pid != int64(conn.PgConn().PID()), err
}

func connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return nil, failed("connect", err)
	}
	defer conn.Close(ctx)
	pooled, err := behindPooler(ctx, conn)
	if err != nil {
		return nil, failed("connect", err)
	}
	if pooled {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // no named statements
	} else {
		// Only hints. Every query has an index, but a plan cached while a table was small would go on scanning it.
		config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, `SET enable_seqscan = off; SET jit = off`)
			return err
		}
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	return pool, failed("connect", err)
}

// hasState reports whether err is PostgreSQL's with this SQLSTATE.
func hasState(err error, state string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code == state
}

const (
	uniqueViolation     = "23505"
	readOnlyTransaction = "25006"
	undefinedTable      = "42P01"
)
