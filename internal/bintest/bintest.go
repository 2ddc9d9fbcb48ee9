//go:build unix

// Package bintest builds the certd binary and runs it, and the programs around
// it, as real processes. A package that uses it needs a TestMain that calls Main.
package bintest

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"certd/internal/pgtest"
)

// built returns the path of the binary, which is built when first needed. Main sets it.
var built func() (string, error)

// Main is pgtest.Main for tests that also run the binary.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "certd-bin-")
	if err != nil {
		fmt.Fprintln(os.Stderr, "make a directory for the binary:", err)
		return 1
	}
	defer os.RemoveAll(dir)
	built = sync.OnceValues(func() (string, error) {
		path := filepath.Join(dir, "certd")
		if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "certd/cmd/certd").CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w\n%s", err, out)
		}
		// Other accounts run it too, whatever the umask.
		if err := os.Chmod(path, 0o755); err != nil {
			return "", err
		}
		return path, os.Chmod(dir, 0o755)
	})
	return pgtest.Main(m)
}

// A Shell is a user at a prompt: an account, a working directory and an environment.
// The binary is on its PATH, and is also bin/certd, as in a checkout.
type Shell struct {
	T   testing.TB
	Dir string

	env     []string
	account *syscall.Credential
	stdin   *os.File
}

// New returns a shell in an empty directory. Its certd listens on a free port and keeps its data in data/.
func New(t testing.TB) Shell {
	t.Helper()
	binary, err := built()
	if err != nil {
		t.Fatalf("build certd: %v", err)
	}
	s := Shell{T: t, Dir: pgtest.Dir(t)}
	s.must(os.Symlink(filepath.Dir(binary), s.Path("bin")))
	// The developer's own settings must not lead a test to the developer's own data.
	s.env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "CERTD_") || strings.HasPrefix(v, "XDG_DATA_HOME=")
	})
	return s.With("PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "NO_PROXY=*", "no_proxy=*",
		"CERTD_DATA_DIR="+s.Path("data"), "CERTD_LISTEN=127.0.0.1:0")
}

func (s Shell) must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// With returns the shell with more variables, each NAME=value.
func (s Shell) With(variables ...string) Shell {
	s.env = slices.Concat(s.env, variables)
	return s
}

// Unprivileged returns the shell of an ordinary user. For root that is nobody, who is given the directory as a home.
func (s Shell) Unprivileged() Shell {
	s.T.Helper()
	if os.Geteuid() != 0 {
		return s
	}
	nobody, err := user.Lookup("nobody")
	s.must(err)
	uid, err := strconv.Atoi(nobody.Uid)
	s.must(err)
	gid, err := strconv.Atoi(nobody.Gid)
	s.must(err)
	s.must(os.Chown(s.Dir, uid, gid))
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return s.With("HOME="+s.Dir, "XDG_CACHE_HOME=")
}

// Path returns the absolute path of a file in the working directory.
func (s Shell) Path(name string) string { return filepath.Join(s.Dir, name) }

// Read returns a file in the working directory.
func (s Shell) Read(name string) string {
	s.T.Helper()
	data, err := os.ReadFile(s.Path(name))
	s.must(err)
	return string(data)
}

// Write saves a file in the working directory.
func (s Shell) Write(name, text string) {
	s.T.Helper()
	s.must(os.WriteFile(s.Path(name), []byte(text), 0o644))
}

// Certd runs a command of certd to its end.
func (s Shell) Certd(args ...string) Result {
	s.T.Helper()
	return s.Start(s.Path("bin/certd"), args...).Wait()
}

// Script runs shell commands, and stops at the first that fails.
func (s Shell) Script(text string) Result {
	s.T.Helper()
	return s.Start("sh", "-euc", text).Wait()
}
