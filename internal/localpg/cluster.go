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
	"runtime"
	"strconv"
	"strings"

	"go.uber.org/zap"
)

// stagePrefix names a cluster that is still being made and has never held data.
const stagePrefix = ClusterDir + ".new-"

// tuning goes into a new cluster's postgresql.conf, where the operator may change it.
const tuning = `
# certd's starting values.
max_connections = 400
shared_buffers = 256MB
min_wal_size = 1GB
max_wal_size = 4GB
checkpoint_timeout = 15min
jit = off
log_checkpoints = off
`

// cluster is a PostgreSQL data directory that this process has the turn to run.
type cluster struct {
	dir     string
	url     string
	account *account
	bin     binaries
	log     *zap.Logger
}

// prepare finds the binaries that suit the cluster, and creates it if it is missing.
func (c *cluster) prepare(ctx context.Context, src source) error {
	major, err := c.major()
	if err != nil {
		return err
	}
	if c.bin, err = src.find(ctx, c.account, major, c.log); err != nil {
		return err
	}
	if c.account != nil && c.account.name == "nobody" {
		c.log.Warn("PostgreSQL runs as nobody, so other programs that do can reach its data; run certd as a user of its own")
	}
	if major != anyMajor {
		return nil
	}
	c.log.Info("creating the database", zap.String("dir", c.dir), zap.Int("postgresql", c.bin.major))
	if err := c.create(ctx); err != nil {
		return fmt.Errorf("create %s: %w", c.dir, err)
	}
	return nil
}

// major returns the version that made the cluster, or anyMajor if there is none.
func (c *cluster) major() (int, error) {
	if _, err := os.Lstat(c.dir); errors.Is(err, fs.ErrNotExist) {
		return anyMajor, nil
	}
	// Even an empty directory is refused: it may be a volume that failed to mount.
	text, err := c.readFile("PG_VERSION")
	if err != nil {
		return 0, fmt.Errorf("%s is not a PostgreSQL cluster (%w): restore it, or move it away to start afresh", c.dir, err)
	}
	major, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || major < oldestMajor {
		return 0, fmt.Errorf("%s gives its version as %.10q, but certd needs PostgreSQL %d or later: upgrade it with pg_upgrade, or restore it",
			c.dir, strings.TrimSpace(text), oldestMajor)
	}
	return major, nil
}

// readFile follows no link out of the cluster, whose owner root does not trust.
func (c *cluster) readFile(name string) (string, error) {
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	text, err := root.ReadFile(name)
	return string(text), err
}

// create builds the cluster beside its place and renames it, so that a crash
// leaves a whole cluster or none.
func (c *cluster) create(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	parent, err := os.Open(filepath.Dir(c.dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	removeStages(parent.Name())
	defer removeStages(parent.Name())
	path, err := os.MkdirTemp(parent.Name(), stagePrefix)
	if err != nil {
		return err
	}
	stage, err := os.Open(path)
	if err != nil {
		return err
	}
	defer stage.Close()
	if a := c.account; a != nil {
		if err := stage.Chown(int(a.uid), int(a.gid)); err != nil {
			return err
		}
	}
	// Trust is enough: the socket's permissions decide who connects.
	if _, err := run(c.account.commandIn(ctx, stage, filepath.Join(c.bin.dir, "initdb"),
		"--username=certd", "--encoding=UTF8", "--locale=C", "--data-checksums",
		"--auth-local=trust", "--auth-host=reject")); err != nil {
		return err
	}
	if err := appendTuning(path); err != nil {
		return err
	}
	single := c.account.commandIn(ctx, stage, filepath.Join(c.bin.dir, "postgres"), "--single", "-c", "exit_on_error=on", "postgres")
	single.Stdin = strings.NewReader("CREATE DATABASE certd\n")
	if _, err := run(single); err != nil {
		return err
	}
	if err := os.Rename(path, c.dir); err != nil {
		return err
	}
	return parent.Sync()
}

// removeStages clears away interrupted creations. One that stays does no harm.
func removeStages(dataDir string) {
	entries, _ := os.ReadDir(dataDir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), stagePrefix) {
			_ = os.RemoveAll(filepath.Join(dataDir, e.Name()))
		}
	}
}

func appendTuning(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	f, err := root.OpenFile("postgresql.conf", os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(tuning)
	return errors.Join(err, f.Sync(), f.Close())
}

// run runs a short program and returns its output, which a failure quotes.
func run(cmd *exec.Cmd) (string, error) {
	runtime.LockOSThread() // the child is signalled if this thread ends
	defer runtime.UnlockOSThread()
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		return "", fmt.Errorf("run %s: %w: %s", cmd.Path, err, text)
	}
	return text, nil
}
