// Command certd turns what AI agents do into evidence.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"certd/internal/release"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the service."`
	Verify  verifyCommand  `cmd:"" help:"Verify records, projects and evidence packs offline."`
	Audit   auditCommand   `cmd:"" help:"Check a live log and every record in it."`
	Demo    demoCommand    `cmd:"" help:"Seed a running server with a few agent runs."`
	Keyring keyringCommand `cmd:"" help:"Manage the signing keys."`
	Tenant  tenantCommand  `cmd:"" help:"Manage tenants."`
	Log     logCommand     `cmd:"" help:"Manage a tenant's transparency log."`
	PG      pgCommand      `cmd:"" name:"pg" help:"Run pg_dump, pg_restore or psql against the private database, whether or not serve is running."`
	Migrate migrateCommand `cmd:"" help:"Bring the database's schema up to date."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

// The exit statuses. Scripts tell evidence that failed from a check that could not be made.
const (
	exitFailed   = 1
	exitUnusable = 3
)

// An exitError ends the program with a status. Its cause is nil if all has been said.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprint("exit status ", e.status) }

func unusable(err error) error { return exitError{exitUnusable, err} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	os.Exit(run(ctx, os.Args[1:]))
}

func run(ctx context.Context, args []string) int {
	parser := kong.Must(new(commands), kong.Name("certd"), kong.DefaultEnvars("CERTD"), kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Description("certd seals what AI agents do into signed, logged, verifiable records."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), limitDefaults())
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	case args[0] == "--version":
		args = []string{"version"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		err = unusable(fmt.Errorf("%w (see certd --help, or certd COMMAND --help)", err))
	} else {
		err = command.Run()
	}
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{exitFailed, err}
	}
	if exit.cause != nil {
		fmt.Fprintln(os.Stderr, "certd:", exit.cause)
	}
	return exit.status
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println("certd", release.Version)
	return err
}
