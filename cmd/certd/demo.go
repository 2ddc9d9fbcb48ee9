package main

import (
	"context"
	"fmt"
	"path/filepath"

	"certd/internal/demo"
)

type demoCommand struct {
	URL     serverURL `default:"http://127.0.0.1:8080" help:"The server to seed."`
	APIKey  string    `name:"api-key" placeholder:"SECRET" help:"An admin key. Default: admin.key in the data directory."`
	DataDir string    `placeholder:"DIR" help:"Where admin.key lives. Default: as for serve."`
}

func (c demoCommand) Run(ctx context.Context) error {
	secret, source := c.APIKey, "the same API key"
	if secret == "" {
		dir, err := keyringFlags{DataDir: c.DataDir}.dataDir()
		file := filepath.Join(dir, "admin.key")
		if err == nil {
			secret, err = secretFrom("", file)
		}
		if err != nil {
			return unusable(fmt.Errorf("read the admin key (run `certd serve` first, or give --api-key): %w", err))
		}
		source = "the key in " + file
	}
	seeded, err := demo.Seed(ctx, string(c.URL), secret)
	if err != nil {
		return err
	}
	news := "The demo's runs are there already."
	if seeded {
		news = "Added a few records, three workflows and two governed actions."
	}
	_, err = fmt.Printf("%s\nOpen %s/console/ and sign in with %s.\n", news, c.URL, source)
	return err
}
