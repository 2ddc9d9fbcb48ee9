package peers_test

import (
	"bytes"
	"net/url"
	"testing"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/fsck"
	"golang.org/x/mod/sumdb/note"

	"certd/internal/nodetest"
)

// A remoteLog is the default tenant's log as Tessera sees it, with an auditor's key.
type remoteLog struct {
	*client.HTTPFetcher
	origin   string
	verifier note.Verifier
}

func dial(s *nodetest.Server) remoteLog {
	fetcher := must(client.NewHTTPFetcher(must(url.Parse(s.URL+"/v1/log/default/")), s.HTTP))
	fetcher.SetAuthorizationHeader("Bearer " + s.Key("tessera", "auditor").Secret)
	log := s.Get("/v1/log")
	return remoteLog{fetcher, log.Text("origin"), must(note.NewVerifier(log.Text("verifierKey")))}
}

func (l remoteLog) fsck(t *testing.T) error {
	return fsck.New(l.origin, l.verifier, l, func(data []byte) (hashes [][]byte, err error) {
		var bundle api.EntryBundle
		err = bundle.UnmarshalText(data)
		for _, entry := range bundle.Entries {
			hashes = append(hashes, rfc6962.DefaultHasher.HashLeaf(entry))
		}
		return hashes, err
	}, fsck.Opts{N: 2}).Check(t.Context())
}

func TestTesseraAcceptsTheLog(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	log, ctx := dial(s), t.Context()
	growTo(s, 5)
	tracker := must(client.NewLogStateTracker(ctx, log.ReadTile, must(log.ReadCheckpoint(ctx)), log.verifier, log.origin,
		client.UnilateralConsensus(log.ReadCheckpoint)))

	for _, size := range []uint64{6, 255, 256, 257, 65_535, 65_536, 65_537} {
		growTo(s, int(size))
		if _, _, _, err := tracker.Update(ctx); err != nil || tracker.Latest().Size != size {
			t.Fatalf("follow the log to %d entries: at %d: %v", size, tracker.Latest().Size, err)
		}
		if err := log.fsck(t); err != nil {
			t.Fatalf("fsck at %d entries: %v", size, err)
		}
		builder := must(client.NewProofBuilder(ctx, size, log.ReadTile))
		for _, index := range []uint64{0, size / 2, size - 1} {
			entry := must(client.GetEntryBundle(ctx, log.ReadEntryBundle, index/256, size)).Entries[index%256]
			if err := proof.VerifyInclusion(rfc6962.DefaultHasher, index, size, rfc6962.DefaultHasher.HashLeaf(entry),
				must(builder.InclusionProof(ctx, index)), tracker.Latest().Hash); err != nil {
				t.Errorf("entry %d of %d: %v", index, size, err)
			}
		}
	}
}

func TestAnEntryIsItsReceipt(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	log := dial(s)
	receipt := s.Get(seal(s.Client)).Text("receipt")
	entries := must(client.GetEntryBundle(t.Context(), log.ReadEntryBundle, 0, uint64(logSize(s)))).Entries
	if last := entries[len(entries)-1]; !bytes.Equal(last, []byte(receipt)) {
		t.Errorf("the entry is %s, want %s", last, receipt)
	}
}

func TestFsckNoticesSwappedEntries(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	log := dial(s)
	growTo(s, 20)
	s.SQL(`UPDATE entries e SET receipt = other.receipt FROM entries other WHERE e.log_index IN (10, 11) AND other.log_index = 21 - e.log_index`)
	if log.fsck(t) == nil {
		t.Error("fsck accepted a log with two entries swapped")
	}
}
