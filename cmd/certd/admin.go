package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"certd/internal/auth"
	"certd/internal/notary"
	"certd/internal/store"
)

type migrateCommand struct {
	databaseFlags `embed:""`
}

func (c migrateCommand) Run(ctx context.Context) error {
	url, err := secretFrom(c.DatabaseURL, c.DatabaseURLFile)
	switch {
	case err != nil:
		return unusable(err)
	case url != "":
		err = store.Migrate(ctx, url)
	default:
		err = c.withNotary(ctx, func(*notary.Notary) error { return nil }) // opening migrates
	}
	if err == nil {
		fmt.Fprintln(os.Stderr, "The schema is up to date.")
	}
	return err
}

type tenantCommand struct {
	Create   tenantCreateCommand `cmd:"" help:"Make a tenant, and print its first admin key."`
	AdminKey adminKeyCommand     `cmd:"" help:"Make and print another admin key, when the last one is lost. This is logged."`
}

// tenantArgs name a tenant in a database.
type tenantArgs struct {
	databaseFlags `embed:""`
	Name          string `arg:"" help:"The tenant's name."`
}

type tenantCreateCommand struct {
	tenantArgs `embed:""`
}

func (c tenantCreateCommand) Run(ctx context.Context) error {
	if err := auth.CheckTenantName(c.Name); err != nil {
		return unusable(err)
	}
	return c.withNotary(ctx, func(n *notary.Notary) error {
		secret := auth.NewSecret()
		err := n.CreateTenant(ctx, c.Name, secret)
		if errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("tenant %s exists; `certd tenant admin-key %[1]s` makes another key for it", c.Name)
		} else if err == nil {
			_, err = fmt.Println(secret)
		}
		return err
	})
}

type adminKeyCommand struct {
	tenantArgs `embed:""`
}

func (c adminKeyCommand) Run(ctx context.Context) error {
	return c.withExisting(ctx, func(n *notary.Notary) error {
		secret, err := n.RecoverAdmin(ctx, c.Name)
		if err == nil {
			_, err = fmt.Println(secret)
		}
		return err
	})
}
