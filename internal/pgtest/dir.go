package pgtest

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"certd/internal/localpg"
)

// Dir returns a temporary directory that localpg accepts as a data directory,
// whoever runs the test. It is removed when the test ends.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := makeDir()
	if err != nil {
		t.Fatalf("make a data directory: %v", err)
	}
	t.Cleanup(func() {
		// Not a failure: the PostgreSQL of a killed certd may still be writing.
		if err := os.RemoveAll(dir); err != nil {
			t.Logf("remove the data directory: %v", err)
		}
	})
	return dir
}

func makeDir() (string, error) {
	if os.Geteuid() != 0 || runtime.GOOS == "linux" {
		return os.MkdirTemp("", "certd-test-")
	}
	// Here PostgreSQL's account has to walk the whole path.
	dir, err := os.MkdirTemp("/tmp", "certd-test-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o711)
}

// PID returns the process id of the postmaster that localpg runs in dataDir.
func PID(t testing.TB, dataDir string) int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dataDir, localpg.ClusterDir, "postmaster.pid"))
	if err != nil {
		t.Fatalf("find the postmaster: %v", err)
	}
	first, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(first)
	if err != nil || pid <= 0 {
		t.Fatalf("find the postmaster: postmaster.pid begins with %q", first)
	}
	return pid
}

// Crash kills the postmaster that localpg runs in dataDir, as kill -9 does.
func Crash(t testing.TB, dataDir string) {
	t.Helper()
	p, err := os.FindProcess(PID(t, dataDir))
	if err == nil {
		err = p.Kill()
	}
	if err != nil {
		t.Fatalf("kill the postmaster: %v", err)
	}
}
