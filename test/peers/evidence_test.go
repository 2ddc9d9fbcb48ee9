package peers_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"certd/internal/attest"
	"certd/internal/bintest"
	"certd/internal/node"
	"certd/internal/nodetest"
)

func TestStampsCountInPacksAndAudits(t *testing.T) {
	t.Parallel()
	authority, dir := startAuthority(t)
	_, strangerDir := startAuthority(t)
	s := nodetest.Start(t, withAnchors(authority))
	growTo(s, 3)
	awaitAnchor(t, s.Client, "stamped")

	sh := bintest.New(t)
	sh.Write("root.pem", string(read(dir, "root.pem")))
	sh.Write("stranger.pem", string(read(strangerDir, "root.pem")))
	download := func(from *nodetest.Server) {
		sh = sh.With("CERTD_URL="+from.URL, "CERTD_API_KEY="+from.Secret)
		sh.Write("keys.json", from.Get("/.well-known/nexart-node.json").Want(http.StatusOK).String())
		sh.Write("pack.zip", from.Get("/v1/export").Want(http.StatusOK).String())
		sh.Write("lines.jsonl", from.Get("/v1/export?format=jsonl").Want(http.StatusOK).String())
	}
	certd := func(command, root string) bintest.Result {
		return sh.Certd(strings.Fields(command + " --keys keys.json --tsa-root " + root)...)
	}
	commands := []string{"verify pack.zip", "verify lines.jsonl", "audit"}

	download(s)
	certd("audit", "root.pem").Want(0, "The first 3 were time-stamped at")
	certd("audit --json", "root.pem").Want(0, `"timestampedAt"`)
	for _, command := range commands {
		certd(command, "stranger.pem").Want(0).Without("time-stamped")
		certd(command+" --require witnessed", "root.pem").Want(1)
	}

	// Once the key is revoked, only the stamps show that its receipts came first.
	leaked := time.Now().Truncate(time.Second).Add(time.Second)
	await(t, "the time of the leak", func() bool { return time.Now().After(leaked) })
	s.Stop()
	keyring := revoked(t, s, leaked)
	rotated := s.Replica(func(c *node.Config) { c.Store.Keyring = keyring })
	growTo(rotated, 5)
	awaitAnchor(t, rotated.Client, "stamped")
	download(rotated)
	certd("audit", "root.pem").Want(0, "The first 5 were time-stamped at")
	for _, command := range commands {
		certd(command, "root.pem").Want(0)
		certd(command, "stranger.pem").Want(1, "KEY_REVOKED")
	}
}

// revoked returns a server's keyring with a new key in use, and the old one revoked.
func revoked(t *testing.T, s *nodetest.Server, at time.Time) *attest.Keyring {
	t.Helper()
	keyring := must(attest.ParseKeyring(must(s.Config.Store.Keyring.Marshal())))
	old := keyring.ActiveKID()
	if err := keyring.Activate(keyring.Add(time.Now())); err != nil {
		t.Fatal(err)
	}
	if err := keyring.Revoke(old, at); err != nil {
		t.Fatal(err)
	}
	return keyring
}
