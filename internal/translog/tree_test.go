package translog_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/translog"
)

var (
	logKey    = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	logPublic = logKey.Public().(ed25519.PublicKey)
	origin    = translog.Origin{NodeID: "node", Tenant: "acme"}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func receipt(n int64) []byte { return fmt.Appendf(nil, `{"n":%d}`, n) }

// A log is a Tree with its strips stored as a database would, beside the same log as tlog keeps it.
type log struct {
	tree   translog.Tree
	rows   map[[2]int64][]byte
	oracle []tlog.Hash
}

func newLog(size int64) *log {
	l := &log{rows: map[[2]int64][]byte{}}
	l.growTo(size)
	return l
}

func (l *log) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = l.oracle[index]
	}
	return hashes, nil
}

func (l *log) growTo(size int64) {
	var leaves []tlog.Hash
	for n := l.tree.Size; n < size; n++ {
		leaves = append(leaves, translog.LeafHash(receipt(n)))
		l.oracle = append(l.oracle, must(tlog.StoredHashes(n, receipt(n), l))...)
	}
	tree, strips := must(translog.ParseTree(l.tree.Size, l.tree.Edge())).Append(leaves)
	l.tree = tree
	for _, s := range strips {
		row := [2]int64{int64(s.Level), s.Start}
		l.rows[row] = append(l.rows[row], s.Hashes...)
	}
}

func (l *log) tiles(tiles []tlog.Tile) ([][]byte, error) {
	data := make([][]byte, len(tiles))
	for i, t := range tiles {
		for at := int64(0); at < int64(t.W); at += translog.StripWidth {
			data[i] = append(data[i], l.rows[[2]int64{int64(t.L), t.N*translog.TileWidth + at}]...)
		}
		data[i] = data[i][:t.W*tlog.HashSize]
	}
	return data, nil
}

func (l *log) checkpoint() translog.Checkpoint {
	return must(must(translog.NewSigner(origin, logKey)).Checkpoint(l.tree))
}

func TestTreeTilesAndProofsAgreeWithTlog(t *testing.T) {
	t.Parallel()
	l, r := newLog(0), rand.New(rand.NewPCG(1, 2))
	for _, size := range []int64{0, 1, 2, 15, 16, 17, 33, 255, 256, 257, 600, 4095, 4097, 65_535, 65_536, 65_537, 66_000} {
		old := tlog.Tree{N: l.tree.Size, Hash: l.tree.Root()}
		for l.tree.Size < size {
			l.growTo(min(size, l.tree.Size+1+r.Int64N(700)))
		}
		if l.tree.Root() != must(tlog.TreeHash(size, l)) {
			t.Fatalf("size %d: another root", size)
		}
		for _, tile := range tlog.NewTiles(translog.TileHeight, old.N, size) {
			if !bytes.Equal(must(l.tiles([]tlog.Tile{tile}))[0], must(tlog.ReadTileData(tile, l))) {
				t.Fatalf("size %d: tile %s differs", size, tile.Path())
			}
		}
		prover := translog.NewProver(l.checkpoint(), l.tiles)
		if !slices.Equal(must(prover.ProveGrowthFrom(old.N)), must(prover.ProveGrowth(old))) {
			t.Fatalf("size %d: the stored root at %d gives another proof", size, old.N)
		}
		if old.N > 0 && !slices.Equal(must(prover.ProveGrowth(old)), must(tlog.ProveTree(size, old.N, l))) {
			t.Fatalf("size %d: another proof of growth", size)
		}
		for i := range min(size, 100) {
			for _, index := range []int64{i, size - 1 - i, r.Int64N(size)} {
				if !slices.Equal(must(prover.Prove(index, receipt(index))).Path, must(tlog.ProveRecord(size, index, l))) {
					t.Fatalf("size %d: another proof of entry %d", size, index)
				}
			}
		}
	}
}

func TestAppendLeavesItsTreeAlone(t *testing.T) {
	t.Parallel()
	tree := newLog(7).tree
	before := tree.Root()
	if tree.Append(make([]tlog.Hash, 3)); tree.Root() != before {
		t.Error("the tree changed")
	}
	if _, err := translog.ParseTree(8, tree.Edge()); err == nil {
		t.Error("the edge of 7 entries was taken for that of 8")
	}
}

func TestProverRefuses(t *testing.T) {
	t.Parallel()
	l := newLog(300)
	prover := func(damage func([][]byte) [][]byte) *translog.Prover {
		return translog.NewProver(l.checkpoint(), func(tiles []tlog.Tile) ([][]byte, error) { return damage(must(l.tiles(tiles))), nil })
	}
	sound := translog.NewProver(l.checkpoint(), l.tiles)
	for name, c := range map[string]struct {
		err     error
		damaged bool
	}{
		"a changed hash":  {errOf(prover(func(d [][]byte) [][]byte { d[0][40]++; return d }).Prove(0, receipt(0))), true},
		"a short tile":    {errOf(prover(func(d [][]byte) [][]byte { d[0] = d[0][32:]; return d }).Prove(0, receipt(0))), true},
		"no tiles":        {errOf(prover(func([][]byte) [][]byte { return nil }).Prove(0, receipt(0))), true},
		"another receipt": {errOf(sound.Prove(0, receipt(1))), true},
		"a fork":          {errOf(sound.ProveGrowth(tlog.Tree{N: 10, Hash: newLog(11).tree.Root()})), true},
		"a longer log":    {errOf(sound.ProveGrowth(tlog.Tree{N: 301})), true},
		"a later entry":   {errOf(sound.Prove(300, receipt(300))), false},
		"a later root":    {errOf(sound.ProveGrowthFrom(301)), false},
	} {
		if c.err == nil || errors.Is(c.err, translog.ErrDamaged) != c.damaged {
			t.Errorf("%s: got %v", name, c.err)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }
