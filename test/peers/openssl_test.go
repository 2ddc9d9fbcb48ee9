package peers_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"certd/internal/anchor"
	"certd/internal/nodetest"
	"certd/internal/translog"
	"certd/internal/verify"
)

const authorityConfig = `
[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256
ess_cert_id_alg = sha256
`

const asAuthority = " -subj /CN=tsa -CA root.pem -CAkey root.key -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=critical,timeStamping"

func write(t *testing.T, dir, name, content string) {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Error(err)
	}
}

// startAuthority serves `openssl ts -reply` over HTTP, with further lines of configuration. Its root is root.pem in dir.
func startAuthority(t *testing.T, settings ...string) (authority *anchor.Authority, dir string) {
	t.Helper()
	dir = t.TempDir()
	const request = "req -x509 -newkey rsa:2048 -nodes -days 2 "
	openssl(t, dir, request+"-subj /CN=root -keyout root.key -out root.pem")
	openssl(t, dir, request+"-keyout tsa.key -out tsa.pem"+asAuthority)
	write(t, dir, "tsa.conf", authorityConfig+strings.Join(settings, "\n")+"\n")
	write(t, dir, "serial", "01\n")

	var files sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		files.Lock()
		defer files.Unlock()
		query, err := io.ReadAll(r.Body)
		if err != nil || r.Header.Get("Content-Type") != "application/timestamp-query" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		write(t, dir, "query.tsq", string(query))
		command := exec.Command("openssl", "ts", "-reply", "-config", "tsa.conf", "-queryfile", "query.tsq")
		command.Dir, command.Stdout, command.Stderr = dir, w, t.Output()
		w.Header().Set("Content-Type", "application/timestamp-reply")
		_ = command.Run() // a failure leaves a reply that certd refuses, and the reason in the test's output
	}))
	t.Cleanup(server.Close)
	roots := must(translog.ParseRoots(read(dir, "root.pem")))
	return &anchor.Authority{URL: must(url.Parse(server.URL)), Roots: roots}, dir
}

func TestOpenSSLStampsAndVerifies(t *testing.T) {
	t.Parallel()
	authority, dir := startAuthority(t)
	stranger, _ := startAuthority(t)
	s := nodetest.Start(t, withAnchors(authority))
	path := seal(s.Client)
	awaitAnchor(t, s.Client, "stamped")

	if v := verdict(s, path, verify.Trust{TSARoots: authority.Roots}); v.Assurance != verify.Logged || v.TimestampedAt == "" {
		t.Errorf("trusting the authority gives %v, stamped at %q; want logged, and a time", v.Assurance, v.TimestampedAt)
	}
	if v := verdict(s, path, verify.Trust{TSARoots: stranger.Roots}); v.Assurance != verify.Logged || v.TimestampedAt != "" {
		t.Errorf("trusting another authority gives %v, stamped at %q; want logged, and no time", v.Assurance, v.TimestampedAt)
	}

	pkg := s.Get(path)
	body := strings.Split(pkg.Text("proof"), "\n\n")[1] + "\n"
	write(t, dir, "stored.tsr", string(must(base64.StdEncoding.DecodeString(pkg.Text("proofTimestamp")))))
	for data, want := range map[string]string{body: "Verification: OK", body + "x": "Verification: FAILED"} {
		write(t, dir, "body.txt", data)
		command := exec.CommandContext(t.Context(), "openssl", "ts", "-verify", "-data", "body.txt", "-in", "stored.tsr", "-CAfile", "root.pem")
		command.Dir = dir
		if out, err := command.CombinedOutput(); !strings.Contains(string(out), want) {
			t.Errorf("openssl ts -verify of %q: %v: %s; want %s", data, err, out, want)
		}
	}
}
