package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/notary"
	"certd/internal/release"
	"certd/internal/store"
)

const defaultTenant = "default"

type bootstrapFlags struct {
	BootstrapKey     string `xor:"bootstrap" placeholder:"SECRET" help:"The first admin key, of 24 characters or more. Default: a random one, saved as admin.key in the data directory."`
	BootstrapKeyFile string `xor:"bootstrap" placeholder:"FILE" help:"Read --bootstrap-key from a file."`
}

func (f bootstrapFlags) chosenKey() (string, error) {
	secret, err := secretFrom(f.BootstrapKey, f.BootstrapKeyFile)
	if err == nil && secret != "" && (len(secret) < auth.MinSecret || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' })) {
		err = fmt.Errorf("--bootstrap-key must be %d or more ASCII characters, without spaces", auth.MinSecret)
	}
	return secret, err
}

// bootstrap makes the default tenant on a first start. It returns the file that holds a working admin key, if there is one.
func (c serveCommand) bootstrap(ctx context.Context, n *notary.Notary, secret string, log *zap.Logger) (keyFile string, err error) {
	tenants, err := n.Tenants(ctx)
	if err != nil {
		return "", err
	}
	first := !slices.ContainsFunc(tenants, func(t auth.Tenant) bool { return t.Name == defaultTenant })
	chosen := secret != ""
	if c.BootstrapKeyFile != "" {
		if keyFile, err = filepath.Abs(c.BootstrapKeyFile); err != nil {
			return "", err
		}
	} else if !chosen {
		dir, err := c.dataDir()
		keyFile = filepath.Join(dir, "admin.key")
		// The file comes before the tenant, so that no crash leaves a tenant whose key nobody has.
		if err == nil && first {
			err = saveNewKey(keyFile)
		}
		if err == nil {
			secret, err = secretFrom("", keyFile)
		}
		if err != nil && first {
			return "", fmt.Errorf("save the first admin key (or give one with --bootstrap-key): %w", err)
		}
	}
	if first {
		if err := n.CreateTenant(ctx, defaultTenant, secret); err != nil && !errors.Is(err, store.ErrConflict) {
			return "", err
		}
	}
	if _, err := n.Authenticate(ctx, secret); err != nil {
		keyFile = "" // another replica was first, or the key was revoked
		if chosen {
			log.Warn("--bootstrap-key is not a live key, and only a first start makes it one; `certd tenant admin-key default` makes another", zap.Error(err))
		}
	}
	return keyFile, nil
}

func saveNewKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := attest.WriteSecret(path, []byte(auth.NewSecret()+"\n"), os.Link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// greet prints where certd is and a request that works. It never prints a secret, since this output is often logged.
func greet(scheme string, address *net.TCPAddr, keyFile string) {
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "localhost"
	}
	url, key := scheme+"://"+net.JoinHostPort(host, strconv.Itoa(address.Port)), "$CERTD_API_KEY"
	if keyFile != "" {
		key = "$(cat '" + strings.ReplaceAll(keyFile, "'", `'\''`) + "')"
	}
	fmt.Printf("certd %s is listening on %s\nIts console is at %[2]s/console/, and takes an API key.\nSeal a first record:\n\n"+
		"  curl %[2]s/v1/cers -H \"Authorization: Bearer %s\" -d '{\"model\":\"gpt-4o\",\"input\":\"Hello\",\"output\":\"Hi\"}'\n\n", release.Version, url, key)
	if keyFile == "" {
		fmt.Println("If you have no key, `certd tenant admin-key default` makes one.")
	}
}
