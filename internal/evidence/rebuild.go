package evidence

import (
	"context"
	"net/url"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/translog"
)

// A tileLevel reads the stored hashes of one level of a tree, in order.
type tileLevel struct {
	// tiles has nil for a tile that the server could not give.
	tiles *feed[[]byte]
	tile  []byte
	read  int64
}

func (r *remote) level(ctx context.Context, head translog.Checkpoint, level int) *tileLevel {
	return &tileLevel{tiles: newFeed(ctx, func(ctx context.Context, send func([]byte) error) error {
		hashes := head.N >> (level * translog.TileHeight)
		for first := int64(0); first < hashes; first += translog.TileWidth {
			tile := tlog.Tile{H: translog.TileHeight, L: level, N: first / translog.TileWidth, W: int(min(translog.TileWidth, hashes-first))}
			data, err := r.get(ctx, "/v1/log/"+url.PathEscape(head.Origin.Tenant)+"/"+torchwood.TilePath(tile))
			if err != nil && !damage(err) {
				return err
			}
			if len(data) != tile.W*tlog.HashSize {
				data = nil
			}
			if err := send(data); err != nil {
				return err
			}
		}
		return nil
	})}
}

// A mark is a tree that the log must once have been.
type mark struct {
	tlog.Tree
	name string
}

// A rebuild computes a log's tree from its leaves. The signed roots say whether
// anything is wrong. The server's tiles, which are not trusted, say where.
type rebuild struct {
	result *Result
	// given is the tree of the receipts, and stored that of the tiles. Each fills its holes from the other.
	given, stored translog.Tree
	levels        []*tileLevel
	marks         []mark
}

func (r *remote) rebuild(ctx context.Context, result *Result, head translog.Checkpoint, marks []mark) *rebuild {
	b := &rebuild{result: result, marks: marks}
	for level := 0; head.N>>(level*translog.TileHeight) > 0; level++ {
		b.levels = append(b.levels, r.level(ctx, head, level))
	}
	b.checkMarks()
	return b
}

func (b *rebuild) stop() {
	for _, level := range b.levels {
		level.tiles.stop()
	}
}

// next returns the next stored hash of a level, or nil if the server lacks it.
func (b *rebuild) next(level int) (*tlog.Hash, error) {
	l := b.levels[level]
	if l.read%translog.TileWidth == 0 {
		var err error
		if l.tile, _, err = l.tiles.next(); err != nil {
			return nil, err
		}
		if first := l.read << (level * translog.TileHeight); l.tile == nil {
			b.result.faultAt(first, LogInconsistent, "the server cannot give the tile of level %d that begins at entry %d", level, first)
		}
	}
	at := l.read % translog.TileWidth * tlog.HashSize
	if l.read++; l.tile == nil {
		return nil, nil
	}
	return (*tlog.Hash)(l.tile[at:]), nil
}

// add takes the next position, whose entry may be nil, and faults an entry that is not the stored leaf.
func (b *rebuild) add(e *entry) error {
	fromTile, err := b.next(0)
	if err != nil {
		return err
	}
	var given, stored tlog.Hash
	if fromTile != nil {
		given, stored = *fromTile, *fromTile
	}
	if e != nil && e.receipt.Exists() {
		if given = e.leaf(); fromTile == nil {
			stored = given
		} else if given != stored {
			e.fault(EntryOutOfPlace, "its receipt is not the leaf that the log has at this position")
		}
	}
	var strips []translog.Strip
	b.given, _ = b.given.Append([]tlog.Hash{given})
	b.stored, strips = b.stored.Append([]tlog.Hash{stored})
	for _, strip := range strips[1:] {
		above, err := b.next(strip.Level)
		if err != nil {
			return err
		}
		if first := b.stored.Size - 1<<(strip.Level*translog.TileHeight); above != nil && *above != tlog.Hash(strip.Hashes) {
			b.result.faultAt(first, LogInconsistent, "%s: their leaves do not give the hash that the log has for them", positions(first, b.stored.Size))
		}
	}
	b.checkMarks()
	return nil
}

// checkMarks lets either tree do, since where the two differ there is a finding already.
func (b *rebuild) checkMarks() {
	for _, m := range b.marks {
		if m.N == b.given.Size && m.Hash != b.given.Root() && m.Hash != b.stored.Root() {
			b.result.fault(LogInconsistent, "the log's first %d entries are not those under %s: some were lost, replaced or moved", m.N, m.name)
		}
	}
}
