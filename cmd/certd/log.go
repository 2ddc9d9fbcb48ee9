package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"certd/internal/notary"
)

type logCommand struct {
	Restart logRestartCommand `cmd:"" help:"After a restore from backup, go on with the log under a new origin."`
	Keep    logKeepCommand    `cmd:"" help:"After a move or an upgrade of the database that lost nothing, go on under the same origin."`
}

// logArgs name one tenant's log, or all.
type logArgs struct {
	databaseFlags `embed:""`
	Name          string `arg:"" optional:"" help:"The tenant's name."`
	All           bool   `help:"Every tenant, in place of a name."`
}

func (a logArgs) each(ctx context.Context, do func(n *notary.Notary, tenant string) error) error {
	if a.All == (a.Name != "") {
		return unusable(errors.New("give either a tenant's name or --all"))
	}
	return a.withExisting(ctx, func(n *notary.Notary) error {
		if !a.All {
			return do(n, a.Name)
		}
		tenants, err := n.Tenants(ctx)
		for _, t := range tenants {
			if failed := do(n, t.Name); failed != nil {
				err = errors.Join(err, fmt.Errorf("tenant %s: %w", t.Name, failed))
			}
		}
		return err
	})
}

type logRestartCommand struct {
	logArgs `embed:""`
}

func (c logRestartCommand) Run(ctx context.Context) error {
	err := c.each(ctx, func(n *notary.Notary, tenant string) error {
		checkpoint, err := n.RestartLog(ctx, tenant)
		if err == nil {
			_, err = fmt.Printf("The log goes on as %s. Entry %d records the break.\n", checkpoint.Origin, checkpoint.N-1)
		}
		return err
	})
	if err == nil {
		fmt.Fprintln(os.Stderr, "Open actions were ended, and retention is off until an admin sets it again.\n"+
			"Review the keys, holds and policy, and repeat the erasures that came after the backup. Give the new origin to your witnesses and auditors.")
	}
	return err
}

type logKeepCommand struct {
	logArgs `embed:""`
}

func (c logKeepCommand) Run(ctx context.Context) error {
	return c.each(ctx, func(n *notary.Notary, tenant string) error {
		err := n.KeepLog(ctx, tenant)
		if err == nil {
			_, err = fmt.Printf("The log of %s goes on in this database, under the same origin.\n", tenant)
		}
		return err
	})
}
