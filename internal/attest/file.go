package attest

import (
	"fmt"
	"os"
	"path/filepath"
)

// LoadKeyring reads the keyring at path.
func LoadKeyring(path string) (*Keyring, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the keyring: %w", err)
	}
	k, err := ParseKeyring(data)
	if err != nil {
		return nil, fmt.Errorf("read the keyring %s: %w", path, err)
	}
	return k, nil
}

// Create writes the keyring to a new file. It never replaces one, since a lost keyring orphans every receipt.
func (k *Keyring) Create(path string) error { return k.write(path, os.Link) }

// Save replaces the keyring's file.
func (k *Keyring) Save(path string) error { return k.write(path, os.Rename) }

func (k *Keyring) write(path string, publish func(from, to string) error) error {
	data, err := k.Marshal()
	if err == nil {
		err = WriteSecret(path, data, publish)
	}
	if err != nil {
		return fmt.Errorf("write the keyring: %w", err)
	}
	return nil
}

// WriteSecret puts data on disk for its owner alone, whole or not at all.
// publish gives the finished file its name: os.Rename replaces, os.Link does not.
func WriteSecret(path string, data []byte, publish func(from, to string) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if _, err := f.Write(data); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	if err := publish(f.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = dir.Sync() // Windows cannot sync a directory
	return nil
}
