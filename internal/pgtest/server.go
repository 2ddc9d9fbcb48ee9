package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/postgres"
	"go.uber.org/zap"

	"certd/internal/localpg"
)

const (
	urlVariable  = "CERTD_TEST_DATABASE_URL"
	image        = "postgres:18-alpine"
	startTimeout = 5 * time.Minute
)

// server is a PostgreSQL on which tests may create databases.
type server struct {
	url  string
	stop func() error
}

func startServer() (*server, error) {
	if url := os.Getenv(urlVariable); url != "" {
		return &server{url, func() error { return nil }}, nil
	}
	if localpg.Installed(context.Background()) {
		return startLocal()
	}
	s, noContainer := startContainer()
	if noContainer == nil {
		return s, nil
	}
	s, err := startLocal()
	if err != nil {
		return nil, errors.Join(err, fmt.Errorf("start a container: %w", noContainer))
	}
	return s, nil
}

func startLocal() (*server, error) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	dir, err := makeDir()
	if err != nil {
		return nil, err
	}
	pg, err := localpg.Start(ctx, dir, zap.NewNop())
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &server{pg.URL(), func() error { return errors.Join(pg.Stop(), os.RemoveAll(dir)) }}, nil
}

func startContainer() (_ *server, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	defer func() {
		// testcontainers panics when it finds no engine.
		if r := recover(); r != nil {
			err = fmt.Errorf("no Docker engine: %v", r)
		}
	}()
	c, err := postgres.Run(ctx, image,
		// This replaces the module's command, which turns fsync off.
		testcontainers.WithCmd("postgres", "-c", "max_connections=400"),
		postgres.BasicWaitStrategies())
	stop := func() error { return testcontainers.TerminateContainer(c) }
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	url, err := c.ConnectionString(ctx, "sslmode=disable")
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	return &server{url, stop}, nil
}
