//go:build unix

package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"time"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
	"go.uber.org/zap"
)

const (
	oldestMajor = 15
	// anyMajor asks for the newest version to be had.
	anyMajor = 0
)

var (
	// downloads holds the releases whose checksums are pinned.
	downloads = map[int]embedded.PostgresVersion{
		anyMajor: embedded.V18, 18: embedded.V18, 17: embedded.V17, 16: embedded.V16, 15: embedded.V15,
	}
	versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)
)

// binaries is a directory that holds postgres and initdb.
type binaries struct {
	dir   string
	major int
}

// source says where binaries come from.
type source struct {
	patterns []string // globs for installed postgres programs
	provider embedded.BinaryProvider
}

func defaultSource() source {
	var patterns []string
	if path, err := exec.LookPath("postgres"); err == nil {
		patterns = append(patterns, path)
	}
	return source{
		patterns: append(patterns,
			"/usr/lib/postgresql/*/bin/postgres",         // Debian, Ubuntu
			"/usr/pgsql-*/bin/postgres",                  // RHEL, Fedora
			"/usr/libexec/postgresql*/postgres",          // Alpine
			"/opt/homebrew/opt/postgresql*/bin/postgres", // Homebrew on Apple silicon
			"/usr/local/opt/postgresql*/bin/postgres",    // Homebrew on Intel
		),
		provider: embedded.ProviderFunc(downloadToCache),
	}
}

// Installed reports whether Start would find PostgreSQL for a new cluster
// without downloading it.
func Installed(ctx context.Context) bool {
	a, err := defaultAccount()
	if err != nil {
		return false
	}
	_, err = defaultSource().installed(ctx, a, anyMajor)
	return err == nil
}

// find returns binaries of the given major version that the account can run.
func (s source) find(ctx context.Context, a *account, major int, log *zap.Logger) (binaries, error) {
	b, notInstalled := s.installed(ctx, a, major)
	if notInstalled == nil {
		return b, nil
	}
	if err := ctx.Err(); err != nil {
		return binaries{}, err
	}
	b, notDownloaded := s.download(ctx, a, major, log)
	if notDownloaded == nil {
		return b, nil
	}
	need := fmt.Sprintf("PostgreSQL %d or later is needed", oldestMajor)
	apt, dnf, brew := "postgresql", "postgresql-server", "postgresql@18"
	if major != anyMajor {
		need = fmt.Sprintf("the data was made by PostgreSQL %d and needs that version", major)
		apt, dnf, brew = fmt.Sprint("postgresql-", major), fmt.Sprintf("postgresql%d-server", major), fmt.Sprint("postgresql@", major)
	}
	return binaries{}, fmt.Errorf("%s: install it with `apt install %s`, `dnf install %s` or `brew install %s`, or pass --database-url\n%w\ndownload: %w",
		need, apt, dnf, brew, notInstalled, notDownloaded)
}

// installed picks the newest match. Its error says why each one was passed over.
func (s source) installed(ctx context.Context, a *account, major int) (binaries, error) {
	var best binaries
	reasons := []error{errors.New("no usable version is installed")}
	seen := make(map[string]bool)
	for _, pattern := range s.patterns {
		paths, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
		for _, path := range paths {
			path, err := filepath.EvalSymlinks(path)
			if err != nil || seen[path] {
				continue
			}
			seen[path] = true
			b, err := probe(ctx, a, filepath.Dir(path))
			switch {
			case err != nil:
				reasons = append(reasons, err)
			case b.major < oldestMajor || major != anyMajor && b.major != major:
				reasons = append(reasons, fmt.Errorf("%s is version %d", path, b.major))
			case b.major > best.major:
				best = b
			}
		}
	}
	if best.dir == "" {
		return best, errors.Join(reasons...)
	}
	return best, nil
}

// probe runs postgres as the account, which also shows that it is able to.
func probe(ctx context.Context, a *account, dir string) (binaries, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil {
		return binaries{}, err
	}
	out, err := run(a.command(ctx, filepath.Join(dir, "postgres"), "--version"))
	if a != nil && errors.Is(err, fs.ErrPermission) {
		return binaries{}, fmt.Errorf("%w (%s must be able to reach and run it)", err, a.name)
	}
	if err != nil {
		return binaries{}, err
	}
	m := versionLine.FindStringSubmatch(out)
	if m == nil {
		return binaries{}, fmt.Errorf("postgres in %s gave its version as %q", dir, out)
	}
	major, err := strconv.Atoi(m[1])
	return binaries{dir, major}, err
}

func (s source) download(ctx context.Context, a *account, major int, log *zap.Logger) (binaries, error) {
	version, ok := downloads[major]
	if !ok {
		return binaries{}, fmt.Errorf("this certd has no checksum for PostgreSQL %d", major)
	}
	log.Info("no suitable PostgreSQL is installed; downloading it unless it is cached", zap.String("version", string(version)))
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	got, err := s.provider.Acquire(ctx, embedded.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return binaries{}, err
	}
	// The lease only guards against pruning, and nothing prunes certd's cache.
	defer func() { _ = got.Release() }()
	if a != nil {
		// The provider unpacks into a private directory above got.Dir.
		if err := makePublic(filepath.Dir(got.Dir)); err != nil {
			return binaries{}, fmt.Errorf("let %s run the download: %w", a.name, err)
		}
	}
	return probe(ctx, a, filepath.Join(got.Dir, "bin"))
}

func downloadToCache(ctx context.Context, r embedded.BinaryRequest) (*embedded.Installation, error) {
	base, err := os.UserCacheDir()
	if os.Geteuid() == 0 {
		base, err = "/var/cache", nil // root's home is closed to the account
	}
	if err != nil {
		return nil, err
	}
	cache := filepath.Join(base, "certd")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return nil, err
	}
	// Whatever the umask was.
	if err := os.Chmod(cache, 0o755); err != nil {
		return nil, err
	}
	return embedded.DownloadProvider{CacheDir: cache}.Acquire(ctx, r)
}

// makePublic lets everyone read and run a tree that only its owner can change.
func makePublic(tree string) error {
	return filepath.WalkDir(tree, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		if info.Mode()&0o100 != 0 {
			return os.Chmod(path, 0o755)
		}
		return os.Chmod(path, 0o644)
	})
}
