// Package evidence is how an auditor checks a log without trusting its server:
// exports and evidence packs, their offline verification, and the live audit.
// docs/verification.md describes the formats.
package evidence

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

const packType = "certd.evidence-pack.v1"

// The files of a pack.
const (
	manifestFile   = "manifest.json"
	signatureFile  = "manifest.sig"
	checkpointFile = "checkpoint"
	keysFile       = "keys.json"
	entriesFile    = "entries.jsonl"
	neighboursFile = "neighbours.jsonl"
	tableFile      = "entries.csv"
	reportFile     = "report.html"
)

// neighbours is how many receipts a pack by dates carries on each side of its range, where the log has them.
const neighbours = 32

// carriedErasures is how many of the latest erasures in a stream a reader must
// remember. A line carries its erasure again if it is not among them.
const carriedErasures = 512

// IsPack reports whether a file that begins with head, of four bytes or more, is a zip.
func IsPack(head []byte) bool { return bytes.HasPrefix(head, []byte("PK\x03\x04")) }

// A Scope is what a pack sets out to hold.
type Scope struct {
	FromIndex int64 `json:"fromIndex"`
	ToIndex   int64 `json:"toIndex"`
	// From and To are the dates that were asked for, if any.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Filters are the other filters. With any, a pack cannot be complete.
	Filters map[string]string `json:"filters,omitempty"`
}

func (s Scope) dated() bool { return !s.From.IsZero() || !s.To.IsZero() }

// bounded reports whether the pack must show that its range covers its dates.
func (s Scope) bounded() bool { return s.dated() && len(s.Filters) == 0 }

// sides returns the ranges of the neighbours in a log of size entries.
func (s Scope) sides(size int64) [2][2]int64 {
	return [2][2]int64{{max(0, s.FromIndex-neighbours), s.FromIndex}, {s.ToIndex, min(size, s.ToIndex+neighbours)}}
}

// Dates puts the dates into words.
func (s Scope) Dates() string {
	var words []string
	if !s.From.IsZero() {
		words = append(words, "from "+s.From.Format(time.RFC3339Nano))
	}
	if !s.To.IsZero() {
		words = append(words, "until "+s.To.Format(time.RFC3339Nano))
	}
	return strings.Join(words, " ")
}

// Terms puts the filters into words.
func (s Scope) Terms() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(s.Filters)) {
		words = append(words, fmt.Sprintf("%s %q", name, s.Filters[name]))
	}
	return strings.Join(words, ", ")
}

// Positions puts the range into words.
func (s Scope) Positions() string { return positions(s.FromIndex, s.ToIndex) }

func positions(from, to int64) string {
	switch to - from {
	case 0:
		return "no entries"
	case 1:
		return fmt.Sprintf("entry %d", from)
	}
	return fmt.Sprintf("entries %d to %d", from, to-1)
}

// A manifest says what a node put into a pack.
type manifest struct {
	Type       string `json:"type"`
	NodeID     string `json:"nodeId"`
	Tenant     string `json:"tenant"`
	KeyID      string `json:"kid"`
	ExportedAt string `json:"exportedAt"`
	ExportedBy string `json:"exportedBy"`
	Scope      Scope  `json:"scope"`
	// LongestLine bounds the memory that a swapped file can make a verifier spend.
	LongestLine int               `json:"longestLine"`
	Consistency []tie             `json:"consistency"`
	Files       map[string]sealed `json:"files"`
}

// A tie is an RFC 6962 consistency proof between another tree and that of the pack's checkpoint.
type tie struct {
	Size  int64          `json:"size"`
	Root  tlog.Hash      `json:"root"`
	Proof tlog.TreeProof `json:"proof"`
}

type sealed struct {
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}
