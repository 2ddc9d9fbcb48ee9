//go:build unix

package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"certd/internal/bintest"
)

func TestTLS(t *testing.T) {
	t.Parallel()
	// httptest has a certificate for 127.0.0.1, and a client that trusts only that.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	sh := outside(t)
	sh.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	sh.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	admin := sh.Serve("--tls-cert", "cert.pem", "--tls-key", "key.pem").With(adminKey)
	admin.HTTP = donor.Client()
	address, isTLS := strings.CutPrefix(admin.URL, "https://")
	if !isTLS {
		t.Fatalf("serve printed the address %s", admin.URL)
	}
	seal(admin, "a")

	// A renewal is served without a restart, and half of one is not.
	served := func() int {
		conn, err := tls.Dial("tcp", address, donor.Client().Transport.(*http.Transport).TLSClientConfig)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		return len(conn.ConnectionState().PeerCertificates)
	}
	chain := sh.Read("cert.pem")
	if sh.Write("cert.pem", chain[:100]); served() != 1 {
		t.Error("half a certificate replaced the whole one")
	}
	if sh.Write("cert.pem", chain+chain); served() != 2 {
		t.Error("the renewed chain is not served")
	}

	admin.URL = "http://" + address
	admin.With("").Get("/healthz").Want(http.StatusBadRequest)
}

func TestAStopDrainsAndFinishesRequests(t *testing.T) {
	t.Parallel()
	// The private database, since Ctrl-C reaches the whole process group and must not end PostgreSQL first.
	sh := bintest.New(t)
	server := sh.Serve("--drain-delay", "3s")
	admin := server.With(sh.AdminKey())
	server.Get("/readyz").Want(http.StatusOK)
	upload := server.Upload(admin.Secret, "/v1/cers", len(execution("under way")), "Expect: 100-continue")
	if answer := upload.Answer(); answer.Status != http.StatusContinue {
		t.Fatalf("the server did not ask for the body: %s", answer)
	}

	server.Signal(syscall.SIGINT)
	server.Logged(`"stopping"`)
	server.Get("/readyz").Want(http.StatusServiceUnavailable, "DRAINING")
	server.Get("/healthz").Want(http.StatusOK)
	// A load balancer's connection is closed after its next reply, and not under a request.
	if answer := server.Upload("", "/verify", 0).Answer(); !answer.Last {
		t.Errorf("a draining server keeps connections open: %s", answer)
	}

	server.Logged("finishing the requests under way")
	upload.Send([]byte(execution("under way")))
	if answer := upload.Answer(); answer.Status != http.StatusCreated {
		t.Errorf("the request under way got %s", answer)
	}
	server.Wait().Want(0).Without("PostgreSQL ended")
}

func TestMetricsAndProfilesHaveTheirOwnPort(t *testing.T) {
	t.Parallel()
	server := outside(t).Serve("--metrics-listen", "127.0.0.1:0", "--bootstrap-key", adminKey)
	seal(server.With(adminKey), "a private id")
	for _, path := range []string{"/metrics", "/debug/pprof/", "/debug/pprof/heap"} {
		server.With(adminKey).Get(path).Want(http.StatusNotFound)
		server.Metrics().Get(path).Want(http.StatusOK)
	}
	server.Metrics().With(adminKey).Get("/v1/cers").Want(http.StatusNotFound)
	server.Metrics().Get("/debug/pprof/cmdline").Want(http.StatusNotFound)

	afar := httptest.NewRecorder()
	if metricsHandler(nil).ServeHTTP(afar, httptest.NewRequest(http.MethodGet, "/debug/pprof/heap", nil)); afar.Code != http.StatusForbidden {
		t.Errorf("a request that is not from this machine got a profile with %d", afar.Code)
	}

	metrics := server.Metrics().Get("/metrics").String()
	for _, line := range []string{`certd_http_requests_total{method="POST",route="/v1/cers",status="201"} 1`, "certd_log_entries_total 1"} {
		if !strings.Contains(metrics, line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
	if strings.Contains(metrics, "private") {
		t.Error("the metrics hold a user's text")
	}
	server.Stop().Without("private", adminKey)
}

func TestATakenPortNamesItsFlag(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	sh := outside(t)
	for _, flag := range []string{"--listen", "--metrics-listen"} {
		sh.Certd("serve", flag, taken.Addr().String()).Want(exitFailed, "another address with "+flag)
	}
	private := bintest.New(t)
	private.Certd("serve", "--listen", taken.Addr().String()).Want(exitFailed, "another address")
	if _, err := os.Stat(private.Path("data")); err == nil {
		t.Error("a start without a port made the data directory")
	}
}
