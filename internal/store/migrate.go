package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	driver "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"certd/migrations"
)

// migrationLock is the advisory lock that one replica holds from reading a dirty mark until it has migrated.
const migrationLock = 0x6365727464 // "certd"

// Migrate brings the schema up to date. It takes no lock when there is nothing to do.
func Migrate(ctx context.Context, url string) error {
	config, err := parseURL(url)
	if err != nil {
		return err
	}
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return failed("connect", err)
	}
	defer conn.Close(ctx)

	if due, _, err := schemaState(ctx, conn); err != nil || !due {
		return err
	}
	if pooled, err := behindPooler(ctx, conn); err != nil {
		return failed("connect", err)
	} else if pooled {
		return errors.New("the schema must be migrated, which a connection pooler cannot do safely; run `certd migrate` with a direct --database-url first")
	}
	var encoding string
	if err := conn.QueryRow(ctx, `SELECT current_setting('server_encoding') FROM pg_advisory_lock($1)`, int64(migrationLock)).Scan(&encoding); err != nil {
		return failed("wait for another replica's migration", err)
	}
	if encoding != "UTF8" {
		return fmt.Errorf("the database's encoding is %s, which cannot hold every name; create it with ENCODING 'UTF8'", encoding)
	}
	err = runMigrations(ctx, conn)
	if statement, ok := errors.AsType[database.Error](err); ok {
		err = statement.OrigErr // golang-migrate's own message quotes the whole file
	}
	if err != nil {
		return fmt.Errorf("migrate the schema: %w", err)
	}
	return nil
}

// schemaState reports whether migrations are due, and the version to go on from.
func schemaState(ctx context.Context, conn *pgx.Conn) (due bool, applied int, err error) {
	var dirty bool
	err = conn.QueryRow(ctx, `SELECT version, dirty FROM schema_migrations`).Scan(&applied, &dirty)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) && !hasState(err, undefinedTable) {
		return false, 0, failed("read the schema's version", err)
	}
	if dirty {
		applied-- // see package migrations
	}
	files, err := fs.Glob(migrations.Files, "*.up.sql")
	if applied > len(files) {
		return false, 0, fmt.Errorf("the database has schema version %d, and this certd knows only %d; upgrade certd", applied, len(files))
	}
	return applied < len(files), applied, err
}

func runMigrations(ctx context.Context, conn *pgx.Conn) error {
	db := stdlib.OpenDB(*conn.Config())
	defer db.Close()
	// This waits for golang-migrate's own lock, which the session of a killed replica holds until its statement ends.
	target, err := driver.WithInstance(db, &driver.Config{})
	if err != nil {
		return err
	}
	source, err := iofs.New(migrations.Files, ".")
	if err != nil {
		return err
	}
	m, err := migrate.NewWithInstance("iofs", source, "pgx5", target)
	if err != nil {
		return err
	}
	defer m.Close()

	due, applied, err := schemaState(ctx, conn)
	if err != nil || !due {
		return err
	}
	if applied == 0 {
		applied = database.NilVersion
	}
	if err := m.Force(applied); err != nil {
		return err
	}
	return m.Up()
}
