package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"certd/internal/localpg"
)

type pgCommand struct {
	keyringFlags `embed:""`
	Command      []string `arg:"" passthrough:"" help:"The program and its arguments."`
}

// Run leaves a new cluster's database empty, so that a dump can be restored into it.
func (c pgCommand) Run(ctx context.Context) (err error) {
	d, err := databaseFlags{keyringFlags: c.keyringFlags}.open(ctx, localpg.Attach, zap.NewNop())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.stop()) }()
	config, err := pgconn.ParseConfig(d.URL)
	if err != nil {
		return err
	}
	program := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
	program.Env = append(os.Environ(), "PGHOST="+config.Host, fmt.Sprint("PGPORT=", config.Port), "PGUSER="+config.User, "PGDATABASE="+config.Database)
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := program.Run(); err != nil {
		return fmt.Errorf("%s: %w", c.Command[0], err)
	}
	return nil
}
