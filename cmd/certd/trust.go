package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"certd/internal/attest"
	"certd/internal/canon"
	"certd/internal/translog"
	"certd/internal/verify"
)

// readText returns a file as UTF-8.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return canon.Decode(data)
}

// splitWitness parts a witness's verifier key from the URL that may follow it.
// A key's name may hold an @ but no +, and the rest of the key holds no @.
func splitWitness(flag string) (vkey, url string) {
	nameLength := max(strings.IndexByte(flag, '+'), 0)
	rest, url, _ := strings.Cut(flag[nameLength:], "@")
	return flag[:nameLength] + rest, url
}

// loadTrust reads key documents, witnesses' keys and the roots of time-stamp authorities.
func loadTrust(keyDocuments, witnesses, tsaRoots []string) (verify.Trust, error) {
	trust := verify.Trust{Keys: attest.KeySet{}}
	for _, path := range keyDocuments {
		data, err := os.ReadFile(path)
		if err == nil {
			err = trust.Keys.Add(data)
		}
		if err != nil {
			return trust, fmt.Errorf("read the key document %s: %w", path, err)
		}
	}
	for _, flag := range witnesses {
		vkey, _ := splitWitness(flag)
		witness, err := translog.ParseWitness(vkey)
		if err != nil {
			return trust, fmt.Errorf("--witness: %w", err)
		}
		trust.Witnesses = append(trust.Witnesses, witness)
	}
	for _, path := range tsaRoots {
		data, err := readText(path)
		if err != nil {
			return trust, fmt.Errorf("--tsa-root: %w", err)
		}
		roots, err := translog.ParseRoots(data)
		if err != nil {
			return trust, fmt.Errorf("--tsa-root %s: %w", path, err)
		}
		trust.TSARoots = append(trust.TSARoots, roots...)
	}
	return trust, nil
}

// A serverURL is where a certd listens.
type serverURL string

func (s *serverURL) UnmarshalText(text []byte) error {
	if peerURL(string(text)) == nil {
		return errors.New("must look like http://127.0.0.1:8080")
	}
	// People paste the console's address.
	*s = serverURL(strings.TrimSuffix(strings.TrimRight(string(text), "/"), "/console"))
	return nil
}
