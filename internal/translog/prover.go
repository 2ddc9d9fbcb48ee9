package translog

import (
	"errors"
	"fmt"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/mod/sumdb/tlog"
)

// ErrDamaged means that stored hashes do not fit the signed checkpoint above them.
var ErrDamaged = errors.New("the log's stored hashes do not fit its checkpoint")

// A Prover makes proofs under one checkpoint, and checks each before it hands
// it out. It keeps the last few tiles, so neighbouring entries cost little.
// It is not safe for concurrent use.
type Prover struct {
	checkpoint Checkpoint
	read       func([]tlog.Tile) ([][]byte, error)
	tiles      *simplelru.LRU[tlog.Tile, *subtree]
}

// A subtree is a tile with the hashes above it, by height.
type subtree [TileHeight][]tlog.Hash

// NewProver returns a Prover that gets the content of tiles from read.
func NewProver(c Checkpoint, read func([]tlog.Tile) ([][]byte, error)) *Prover {
	tiles, _ := simplelru.NewLRU[tlog.Tile, *subtree](32, nil) // fails only for a size below 1
	return &Prover{checkpoint: c, read: read, tiles: tiles}
}

// Prove shows that receipt is the entry at index.
func (p *Prover) Prove(index int64, receipt []byte) (Proof, error) {
	path, err := tlog.ProveRecord(p.checkpoint.N, index, tlog.HashReaderFunc(p.hashes))
	if err != nil {
		return Proof{}, fmt.Errorf("prove entry %d: %w", index, err)
	}
	proof := Proof{Index: index, Path: path, Checkpoint: p.checkpoint.Note}
	if proof.Check(p.checkpoint, receipt) != nil {
		return Proof{}, fmt.Errorf("prove entry %d: %w", index, ErrDamaged)
	}
	return proof, nil
}

// ProveGrowth shows that the checkpoint's tree extends an older one.
func (p *Prover) ProveGrowth(old tlog.Tree) (tlog.TreeProof, error) {
	if old.N == 0 {
		return nil, nil
	}
	if old.N > p.checkpoint.N {
		return nil, fmt.Errorf("a log of %d entries cannot extend one of %d: %w", p.checkpoint.N, old.N, ErrDamaged)
	}
	proof, err := tlog.ProveTree(p.checkpoint.N, old.N, tlog.HashReaderFunc(p.hashes))
	if err == nil && tlog.CheckTree(proof, p.checkpoint.N, p.checkpoint.Hash, old.N, old.Hash) != nil {
		err = ErrDamaged
	}
	if err != nil {
		return nil, fmt.Errorf("prove that the log extends its first %d entries: %w", old.N, err)
	}
	return proof, nil
}

// ProveGrowthFrom is ProveGrowth for the first size entries, whose root it takes from the stored hashes.
func (p *Prover) ProveGrowthFrom(size int64) (tlog.TreeProof, error) {
	if size < 0 || size > p.checkpoint.N {
		return nil, fmt.Errorf("a log of %d entries has no root at %d", p.checkpoint.N, size)
	}
	root, err := tlog.TreeHash(size, tlog.HashReaderFunc(p.hashes))
	if err != nil {
		return nil, err
	}
	return p.ProveGrowth(tlog.Tree{N: size, Hash: root})
}

// locate finds a stored hash: its tile, its height in the tile, and its place at that height.
func (p *Prover) locate(index int64) (t tlog.Tile, height int, at int64) {
	level, n := tlog.SplitStoredHashIndex(index)
	height = level % TileHeight
	t = tlog.Tile{H: TileHeight, L: level / TileHeight, N: n << height / TileWidth}
	t.W = int(min(TileWidth, p.checkpoint.N>>(t.L*TileHeight)-t.N*TileWidth))
	return t, height, n - t.N*(TileWidth>>height)
}

func (p *Prover) hashes(indexes []int64) ([]tlog.Hash, error) {
	var missing []tlog.Tile
	for _, index := range indexes {
		t, _, _ := p.locate(index)
		if _, ok := p.tiles.Get(t); !ok {
			p.tiles.Add(t, nil)
			missing = append(missing, t)
		}
	}
	if err := p.load(missing); err != nil {
		p.tiles.Purge()
		return nil, err
	}
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		t, height, at := p.locate(index)
		tree, _ := p.tiles.Peek(t)
		hashes[i] = tree[height][at]
	}
	return hashes, nil
}

func (p *Prover) load(tiles []tlog.Tile) error {
	if len(tiles) == 0 {
		return nil
	}
	data, err := p.read(tiles)
	if err != nil {
		return err
	}
	for i, t := range tiles {
		if i >= len(data) || len(data[i]) != t.W*tlog.HashSize {
			return ErrDamaged
		}
		tree := &subtree{splitHashes(data[i])}
		for height := 1; height < TileHeight; height++ {
			below := tree[height-1]
			tree[height] = make([]tlog.Hash, len(below)/2)
			for n := range tree[height] {
				tree[height][n] = tlog.NodeHash(below[2*n], below[2*n+1])
			}
		}
		p.tiles.Add(t, tree)
	}
	return nil
}
