//go:build faults && linux

package faults

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/bintest"
	"certd/internal/canon"
	"certd/internal/nodetest"
	"certd/internal/translog"
)

// A receipt is what certd acknowledged a record or a project with.
type receipt struct {
	path, signed, signature, kid string
	index                        int64
}

func readReceipt(reply []byte) (receipt, error) {
	v, err := canon.Parse(reply)
	r := receipt{path: "/v1/cers/" + v.Get("certificateHash").Text(), signed: string(v.Get("receipt").Bytes()),
		signature: v.Get("signature").Text(), kid: v.Get("receipt").Get("attestorKeyId").Text()}
	if hash := v.Get("projectHash").Text(); hash != "" {
		r.path = "/v1/projects/" + hash
		if steps, _ := v.Get("projectBundle").Get("totalSteps").Int(); steps != stepsEach {
			return r, fmt.Errorf("the project has %d steps, want %d", steps, stepsEach)
		}
	}
	var logged bool
	if r.index, logged = v.Get("logIndex").Int(); err != nil || !logged || r.signature == "" || r.kid == "" {
		return r, fmt.Errorf("no receipt in %.500s", reply)
	}
	return r, nil
}

// A ledger is all that one tenant's clients were told.
type ledger struct {
	tenant, secret string

	mu          sync.Mutex
	receipts    map[string]receipt // by the client's name for the write
	last        string
	checkpoints []translog.Checkpoint
}

func newLedger(tenant, secret string) *ledger {
	return &ledger{tenant: tenant, secret: secret, receipts: map[string]receipt{}}
}

// note remembers a receipt, which must be the same each time a write is acknowledged or read.
func (l *ledger) note(t *testing.T, name string, reply []byte) {
	r, err := readReceipt(reply)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch first, seen := l.receipts[name]; {
	case err != nil:
		t.Errorf("%s of tenant %s: %v", name, l.tenant, err)
	case !seen:
		l.receipts[name], l.last = r, name
	case r != first:
		t.Errorf("%s of tenant %s was acknowledged as\n%+v\nand is now\n%+v", name, l.tenant, first, r)
	}
}

func (l *ledger) keep(t *testing.T, note []byte) {
	checkpoint, err := translog.ReadCheckpoint(note)
	if err != nil {
		t.Errorf("read a checkpoint of tenant %s: %v", l.tenant, err)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checkpoints = append(l.checkpoints, checkpoint)
}

func (l *ledger) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.receipts)
}

func (l *ledger) newest() (string, receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last, l.receipts[l.last]
}

func (l *load) signers() int {
	kids := map[string]bool{}
	for _, ledger := range l.ledgers {
		for _, r := range ledger.receipts {
			kids[r.kid] = true
		}
	}
	return len(kids)
}

// finish lets each client end its job, and holds the database to what they were told.
func (l *load) finish(primary *postgres) {
	l.t.Helper()
	l.stop()
	// A new process on the primary alone, so that neither a cache nor a lagging standby answers.
	sh := l.fleet.sh.With("CERTD_READ_DATABASE_URL=")
	server := sh.Serve()
	for _, ledger := range l.ledgers {
		ledger.checkReceipts(l.t, server.With(ledger.secret))
		ledger.checkLog(l.t, primary)
		kept := ledger.checkpoints
		if len(kept) < 3 {
			l.t.Fatalf("tenant %s kept only %d checkpoints", ledger.tenant, len(kept))
		}
		for _, checkpoint := range []translog.Checkpoint{kept[len(kept)/3], kept[len(kept)*2/3], kept[len(kept)-1]} {
			sh.Write("kept.checkpoint", string(checkpoint.Note))
			audit(sh, server.With(ledger.secret), "--since", "kept.checkpoint").Want(0)
		}
		l.t.Logf("tenant %s: %d acknowledged entries are there once, under %d kept checkpoints", ledger.tenant, len(ledger.receipts), len(kept))
	}
	l.t.Logf("requests: %d answered, %d refused with 429 or 503, %d cut off by a replica that the test ended", l.answered.Load(), l.refused.Load(), l.dropped.Load())
}

func (l *ledger) checkReceipts(t *testing.T, c nodetest.Client) {
	t.Helper()
	for name, r := range l.receipts {
		if l.note(t, name, c.Get(r.path).Want(http.StatusOK).Body); t.Failed() {
			t.FailNow()
		}
	}
}

// checkLog rebuilds the log from its rows. Clients retried every write until it was
// acknowledged, so an entry that is not in the ledger is a double.
func (l *ledger) checkLog(t *testing.T, primary *postgres) {
	t.Helper()
	rows := primary.query(`SELECT encode(receipt, 'hex') FROM entries JOIN tenants ON id = tenant_id WHERE name = $1 ORDER BY log_index`, l.tenant)
	if len(rows) != len(l.receipts) {
		t.Fatalf("tenant %s has %d entries, and %d were acknowledged", l.tenant, len(rows), len(l.receipts))
	}
	var hashes []tlog.Hash
	stored := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, i := range indexes {
			found = append(found, hashes[i])
		}
		return found, nil
	})
	for i, row := range rows {
		leaf, _ := hex.DecodeString(row)
		more, _ := tlog.StoredHashes(int64(i), leaf, stored) // only the reader could fail
		hashes, rows[i] = append(hashes, more...), string(leaf)
	}
	for name, r := range l.receipts {
		if r.index >= int64(len(rows)) || rows[r.index] != r.signed {
			t.Fatalf("%s of tenant %s is not at position %d", name, l.tenant, r.index)
		}
	}
	for _, kept := range l.checkpoints {
		if kept.N > int64(len(rows)) {
			t.Fatalf("tenant %s has %d entries, fewer than in the checkpoint\n%s", l.tenant, len(rows), kept.Note)
		}
		if root, _ := tlog.TreeHash(kept.N, stored); root != kept.Hash {
			t.Fatalf("the log of tenant %s does not extend the checkpoint\n%s", l.tenant, kept.Note)
		}
	}
}

// audit runs certd audit on the client's tenant.
func audit(sh bintest.Shell, c nodetest.Client, args ...string) bintest.Result {
	sh.T.Helper()
	return startAudit(sh, c, args...).Wait()
}

func startAudit(sh bintest.Shell, c nodetest.Client, args ...string) *bintest.Process {
	sh.T.Helper()
	sh.Write("keys.json", c.Get("/.well-known/nexart-node.json").Want(http.StatusOK).String())
	return sh.Start(sh.Path("bin/certd"), append([]string{"audit", "--keys", "keys.json", "--url", c.URL, "--api-key", c.Secret}, args...)...)
}
