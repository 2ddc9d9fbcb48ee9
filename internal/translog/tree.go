// Package translog is a tenant's transparency log: an RFC 6962 Merkle tree
// whose leaves are canonical receipts, with C2SP checkpoints, tiles and proofs.
package translog

import (
	"crypto/sha256"
	"errors"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// TileWidth is the number of hashes in a full tile, and TileHeight its logarithm.
const (
	TileHeight = 8
	TileWidth  = 1 << TileHeight
)

// StripWidth is the number of hashes in a stored row. A commit rewrites at
// most one such row on each level, not a whole tile.
const StripWidth = 16

// A Tree is all that is needed to extend a log: its size and its right edge.
type Tree struct {
	Size int64
	edge []tlog.Hash // the roots of the complete subtrees, largest first
}

// A Strip is new hashes for one stored row: that of Level whose first hash is number Start.
type Strip struct {
	Level  int
	Start  int64
	Hashes []byte
}

// ParseTree reverses Tree.Edge.
func ParseTree(size int64, edge []byte) (Tree, error) {
	if size < 0 || len(edge) != bits.OnesCount64(uint64(size))*tlog.HashSize {
		return Tree{}, errors.New("the tree's edge does not fit its size")
	}
	return Tree{Size: size, edge: splitHashes(edge)}, nil
}

func splitHashes(data []byte) []tlog.Hash {
	hashes := make([]tlog.Hash, len(data)/tlog.HashSize)
	for i := range hashes {
		hashes[i] = tlog.Hash(data[i*tlog.HashSize:])
	}
	return hashes
}

// Edge returns the right edge, for storage.
func (t Tree) Edge() []byte {
	edge := make([]byte, 0, len(t.edge)*tlog.HashSize)
	for _, h := range t.edge {
		edge = append(edge, h[:]...)
	}
	return edge
}

// Root returns the hash of the whole tree.
func (t Tree) Root() tlog.Hash {
	if t.Size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.edge[len(t.edge)-1]
	for _, left := range slices.Backward(t.edge[:len(t.edge)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}

// LeafHash hashes a canonical receipt as a leaf.
func LeafHash(receipt []byte) tlog.Hash { return tlog.RecordHash(receipt) }

// Append returns the tree with more leaves, and the hashes to add to its tiles. t is not changed.
func (t Tree) Append(leaves []tlog.Hash) (Tree, []Strip) {
	t.edge = slices.Clone(t.edge)
	var strips []Strip
	var open [64 / TileHeight]int // for each level, 1 + the place of its last strip
	store := func(level int, n int64, h tlog.Hash) {
		if open[level] == 0 || n%StripWidth == 0 {
			strips = append(strips, Strip{Level: level, Start: n - n%StripWidth})
			open[level] = len(strips)
		}
		strip := &strips[open[level]-1]
		strip.Hashes = append(strip.Hashes, h[:]...)
	}
	for _, h := range leaves {
		for height, n := 0, t.Size; ; height, n = height+1, n>>1 {
			if height%TileHeight == 0 {
				store(height/TileHeight, n, h)
			}
			if n&1 == 0 {
				break
			}
			last := len(t.edge) - 1
			h, t.edge = tlog.NodeHash(t.edge[last], h), t.edge[:last]
		}
		t.edge = append(t.edge, h)
		t.Size++
	}
	return t, strips
}
