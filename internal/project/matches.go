package project

import "certd/internal/canon"

// Matches reports whether the manifest's content has this projectHash.
func (m Manifest) Matches(hash canon.Digest) bool { return sum(m.Value) == hash }
