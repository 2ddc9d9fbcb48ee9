// Package peers_test holds certd's log and anchors against other people's programs.
package peers_test

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"certd/internal/attest"
	"certd/internal/bintest"
	"certd/internal/nodetest"
	"certd/internal/verify"
)

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

const (
	interval = 50 * time.Millisecond
	record   = `{"model":"m","input":"in","output":"out"}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// run runs a program in dir, and returns its standard output.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = dir, &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// await looks until background work has had an effect.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); <-time.After(interval / 2) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func logSize(s *nodetest.Server) int {
	s.T.Helper()
	return must(strconv.Atoi(s.Get("/v1/log").Want(http.StatusOK).Text("size")))
}

// growTo seals records until the log has size entries.
func growTo(s *nodetest.Server, size int) {
	s.T.Helper()
	for left := size - logSize(s); left > 0; left -= 8000 {
		s.Post("/v1/cers/batch", strings.Repeat(record+"\n", min(left, 8000))).Want(http.StatusOK)
	}
	if got := logSize(s); got != size {
		s.T.Fatalf("the log has %d entries, want %d", got, size)
	}
}

// seal seals a record, and returns the path of its package with a proof.
func seal(s nodetest.Client) string {
	s.T.Helper()
	return "/v1/cers/" + s.Post("/v1/cers", record).Want(http.StatusCreated).Text("certificateHash") + "?proof=true"
}

// awaitAnchor waits until the whole log is "cosigned" or "stamped".
func awaitAnchor(t *testing.T, s nodetest.Client, kind string) {
	t.Helper()
	await(t, "a "+kind+" anchor", func() bool {
		log := s.Get("/v1/log")
		return log.Text("anchor/size") == log.Text("size") && log.Text("anchor/"+kind) == "true"
	})
}

// verdict verifies a package offline, for someone who has the node's key document and trusts some outsiders.
func verdict(s *nodetest.Server, path string, trust verify.Trust) *verify.Verdict {
	s.T.Helper()
	trust.Keys = attest.KeySet{}
	if err := trust.Keys.Add(s.Get("/.well-known/nexart-node.json").Body); err != nil {
		s.T.Fatal(err)
	}
	return must(verify.Verifier{Trust: trust}.File(s.Get(path).Want(http.StatusOK).Body))
}
