package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"certd/internal/attest"
	"certd/internal/cer"
	"certd/internal/intake"
)

type keyringCommand struct {
	Init      keyringInitCommand      `cmd:"" help:"Make a keyring."`
	Add       keyringAddCommand       `cmd:"" help:"Add a receipt key, and print its id. It is published, but does not sign yet."`
	Activate  keyringActivateCommand  `cmd:"" help:"Sign with a key that every replica already has."`
	Revoke    keyringRevokeCommand    `cmd:"" help:"Say that a key has leaked. All that it ever signed then fails, unless it was anchored before. A routine rotation needs no revocation."`
	Reinstate keyringReinstateCommand `cmd:"" help:"Take back a revocation that was a mistake."`
	Public    keyringPublicCommand    `cmd:"" help:"Print the public key document."`
}

func (f keyringFlags) load() (path string, keyring *attest.Keyring, err error) {
	if path, err = f.keyringPath(); err == nil {
		keyring, err = attest.LoadKeyring(path)
	}
	return path, keyring, err
}

// change edits the keyring's file, and says what to do next.
func (f keyringFlags) change(edit func(*attest.Keyring) error, next string) error {
	path, keyring, err := f.load()
	if err != nil {
		return err
	}
	if err := edit(keyring); err != nil {
		return err
	}
	// Saving over a link would leave the file behind it, and its backups, without the change.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	if err := keyring.Save(path); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, next)
	return nil
}

type keyringInitCommand struct {
	keyringFlags `embed:""`
	NodeID       string `name:"node-id" placeholder:"NAME" help:"The name on every receipt, such as your domain. Default: a random one."`
}

func (c keyringInitCommand) Run() error {
	path, err := c.keyringPath()
	if err != nil {
		return err
	}
	keyring, err := createKeyring(path, c.NodeID)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a keyring is never replaced", path)
	} else if err == nil {
		fmt.Fprintf(os.Stderr, "Made %s for node %s. Back it up: the database cannot be used without it.\n", path, keyring.NodeID())
	}
	return err
}

type keyringAddCommand struct {
	keyringFlags `embed:""`
}

func (c keyringAddCommand) Run() error {
	var kid string
	err := c.change(func(k *attest.Keyring) error {
		kid = k.Add(time.Now())
		return nil
	}, "Restart every replica with this keyring, then run `certd keyring activate` with the new key's id.")
	if err == nil {
		_, err = fmt.Println(kid)
	}
	return err
}

type keyringActivateCommand struct {
	keyringFlags `embed:""`
	KID          string `arg:"" optional:"" name:"kid" help:"The key's id. Default: the newest key."`
}

func (c keyringActivateCommand) Run() error {
	return c.change(func(k *attest.Keyring) error { return k.Activate(cmp.Or(c.KID, k.NewestKID())) },
		"Each replica signs with this key once it is restarted with this keyring.")
}

type keyringRevokeCommand struct {
	keyringFlags `embed:""`
	KID          string `arg:"" name:"kid" help:"The key's id."`
	At           string `placeholder:"TIME" help:"When the key may first have leaked (RFC 3339). Default: now."`
}

func (c keyringRevokeCommand) Run() error {
	at, ok := intake.ParseTime(c.At)
	if !ok && c.At != "" {
		return unusable(errors.New("--at " + intake.TimeHint))
	}
	if !ok || at.After(time.Now()) {
		at = time.Now()
	}
	return c.change(func(k *attest.Keyring) error { return k.Revoke(c.KID, at) }, fmt.Sprintf(
		"Every receipt by key %s now fails, however old, unless a witness or a time stamp saw it before %s.\n"+
			"If the key has not leaked, `certd keyring reinstate %[1]s` takes this back.\n"+
			"If it has, restart every replica with this keyring, and give verifiers the new key document.", c.KID, cer.FormatTime(at)))
}

type keyringReinstateCommand struct {
	keyringFlags `embed:""`
	KID          string `arg:"" name:"kid" help:"The key's id."`
}

func (c keyringReinstateCommand) Run() error {
	return c.change(func(k *attest.Keyring) error { return k.Reinstate(c.KID) },
		"Restart every replica with this keyring. A verifier that still has a key document with the revocation goes on refusing the key.")
}

type keyringPublicCommand struct {
	keyringFlags `embed:""`
}

func (c keyringPublicCommand) Run() error {
	_, keyring, err := c.load()
	if err == nil {
		_, err = fmt.Printf("%s\n", keyring.Document())
	}
	return err
}
