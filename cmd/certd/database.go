package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.uber.org/zap"

	"certd/internal/attest"
	"certd/internal/intake"
	"certd/internal/localpg"
	"certd/internal/notary"
	"certd/internal/store"
	"certd/internal/verify"
)

// keyringFlags say where the keyring is.
type keyringFlags struct {
	DataDir string `placeholder:"DIR" help:"Where the private PostgreSQL, its keyring and admin.key live. Default: ~/.local/share/certd, or /var/lib/certd for root."`
	Keyring string `placeholder:"FILE" help:"The keyring. Required with --database-url. Default: keyring.json in the data directory."`
}

func (f keyringFlags) dataDir() (string, error) {
	if f.DataDir != "" {
		return filepath.Abs(f.DataDir)
	}
	return localpg.DefaultDataDir()
}

func (f keyringFlags) keyringPath() (string, error) {
	if f.Keyring != "" {
		return f.Keyring, nil
	}
	dir, err := f.dataDir()
	return filepath.Join(dir, "keyring.json"), err
}

// databaseFlags say where the data is.
type databaseFlags struct {
	keyringFlags    `embed:""`
	DatabaseURL     string `name:"database-url" xor:"database" placeholder:"URL" help:"Your own PostgreSQL, 15 or later. Default: a private one in the data directory."`
	DatabaseURLFile string `name:"database-url-file" xor:"database" placeholder:"FILE" help:"Read --database-url from a file."`
}

// secretFrom returns value, or the content of file if that is given.
func secretFrom(value, file string) (string, error) {
	if file == "" {
		return value, nil
	}
	data, err := readText(file)
	secret := strings.TrimSpace(string(data))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", file)
	}
	return secret, err
}

// A starter is localpg.Start or localpg.Attach.
type starter func(context.Context, string, *zap.Logger) (*localpg.Server, error)

// A database is a reachable PostgreSQL and the keyring that goes with it.
type database struct {
	store.Config
	private *localpg.Server
}

func (d database) stop() error {
	if d.private == nil {
		return nil
	}
	return d.private.Stop()
}

func (f databaseFlags) open(ctx context.Context, start starter, log *zap.Logger) (d database, err error) {
	if d.URL, err = secretFrom(f.DatabaseURL, f.DatabaseURLFile); err != nil {
		return d, unusable(err)
	}
	if d.URL != "" {
		if f.Keyring == "" {
			return d, unusable(errors.New("--database-url needs --keyring, since receipts signed with a throwaway key could never be verified; " +
				"make one with `certd keyring init --keyring FILE`"))
		}
		d.Keyring, err = attest.LoadKeyring(f.Keyring)
		return d, err
	}

	dir, err := f.dataDir()
	if err != nil {
		return d, err
	}
	if d.Keyring, err = f.privateKeyring(dir); err != nil {
		return d, err
	}
	if d.private, err = start(ctx, dir, log); err == nil {
		d.URL = d.private.URL()
	}
	return d, err
}

// privateKeyring loads the private database's keyring, and makes one only for a database that does not exist yet.
func (f databaseFlags) privateKeyring(dir string) (*attest.Keyring, error) {
	path, err := f.keyringPath()
	if err != nil {
		return nil, err
	}
	keyring, err := attest.LoadKeyring(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return keyring, err
	}
	if holdsDatabase(dir) {
		return nil, fmt.Errorf("%w; the database in %s cannot be used without the keyring that it was made with", err, dir)
	}
	if _, err := createKeyring(path, ""); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%w; choose another directory with --data-dir", err)
	}
	return attest.LoadKeyring(path)
}

func holdsDatabase(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, localpg.ClusterDir))
	return !errors.Is(err, fs.ErrNotExist)
}

func createKeyring(path, nodeID string) (*attest.Keyring, error) {
	keyring, err := attest.NewKeyring(nodeID, time.Now())
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return keyring, keyring.Create(path)
}

// withNotary runs a short command against the database, whether or not a server is running.
func (f databaseFlags) withNotary(ctx context.Context, do func(*notary.Notary) error) (err error) {
	if dir, absent := f.lacksDatabase(); absent {
		fmt.Fprintf(os.Stderr, "Making a new node in %s. If you meant one that exists, give its --data-dir or --database-url.\n", dir)
	}
	d, err := f.open(ctx, localpg.Attach, zap.NewNop())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.stop()) }()
	s, err := store.Open(ctx, d.Config)
	if err != nil {
		return err
	}
	defer s.Close()
	return do(notary.New(notary.Config{Store: s, Keyring: d.Keyring, Trust: verify.Trust{Keys: d.Keyring.Trusted()}, Limits: intake.DefaultLimits}))
}

// withExisting is withNotary for a command that has no use for a new database, so that a forgotten flag does not make one.
func (f databaseFlags) withExisting(ctx context.Context, do func(*notary.Notary) error) error {
	if dir, absent := f.lacksDatabase(); absent {
		return unusable(fmt.Errorf("there is no database in %s; give the --data-dir or --database-url that serve uses", dir))
	}
	return f.withNotary(ctx, do)
}

// lacksDatabase reports whether the flags name a private database that has not been made.
func (f databaseFlags) lacksDatabase() (dir string, absent bool) {
	dir, err := f.dataDir()
	return dir, err == nil && f.DatabaseURL == "" && f.DatabaseURLFile == "" && !holdsDatabase(dir)
}
