//go:build unix

package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// account is the unprivileged user that runs PostgreSQL for root. A nil account
// means the current user.
type account struct {
	name     string
	uid, gid uint32
}

// chooseAccount returns the cluster's owner, or for a new cluster the default
// account, provided that it cannot tamper with the keys in dataDir.
func chooseAccount(dataDir string) (*account, error) {
	dir := filepath.Join(dataDir, ClusterDir)
	info, err := os.Stat(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; run certd as the owner of %s", err, dataDir)
	}
	exists := err == nil
	if self := os.Geteuid(); self != 0 {
		if exists && int(ownerOf(info).uid) != self {
			return nil, fmt.Errorf("%s belongs to %s: run certd as the user who created it", dir, ownerOf(info).name)
		}
		return nil, nil
	}
	a, err := defaultAccount()
	if exists && ownerOf(info).uid != 0 {
		a, err = ownerOf(info), nil
	} else if exists && err == nil {
		err = fmt.Errorf("%s belongs to root, which PostgreSQL refuses: run `chown -R %s: %q`", dir, a.name, dir)
	}
	if err != nil {
		return nil, err
	}
	return a, a.checkConfined(dataDir)
}

func defaultAccount() (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		u, err := user.Lookup(name)
		if err != nil {
			continue
		}
		// macOS writes nobody's ids as -2.
		uid, uidErr := strconv.ParseInt(u.Uid, 10, 64)
		gid, gidErr := strconv.ParseInt(u.Gid, 10, 64)
		if uidErr == nil && gidErr == nil && uid != 0 {
			return &account{name, uint32(uid), uint32(gid)}, nil
		}
	}
	return nil, errors.New("PostgreSQL refuses to run as root: create an account named postgres, or run certd as an ordinary user")
}

func ownerOf(info fs.FileInfo) *account {
	st := info.Sys().(*syscall.Stat_t)
	a := &account{strconv.FormatUint(uint64(st.Uid), 10), st.Uid, st.Gid}
	if u, err := user.LookupId(a.name); err == nil {
		a.name = u.Username
		// Not the file's group, which a plain chown leaves as root.
		if gid, err := strconv.ParseInt(u.Gid, 10, 64); err == nil {
			a.gid = uint32(gid)
		}
	}
	return a
}

// checkConfined fails if the account could swap the files in dataDir, or any
// directory above it, for its own.
func (a *account) checkConfined(dataDir string) error {
	for dir := dataDir; ; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil {
			return err
		}
		st := info.Sys().(*syscall.Stat_t)
		granted := info.Mode().Perm()
		if st.Gid == a.gid {
			granted >>= 3
		}
		sticky := dir != dataDir && info.Mode()&fs.ModeSticky != 0
		switch {
		case st.Uid == a.uid:
			return fmt.Errorf("%s belongs to %s, who would run PostgreSQL and could replace certd's keys: run certd as %[2]s, or run `chown root %[1]q`", dir, a.name)
		case granted&0o2 != 0 && !sticky:
			return fmt.Errorf("%s is writable by %s, who would run PostgreSQL and could replace certd's keys: run `chmod go-w %[1]q`", dir, a.name)
		case granted&0o1 == 0 && !entersByDescriptor:
			return fmt.Errorf("%s is closed to %s, who would run PostgreSQL: run `chmod go+x %[1]q`, or choose another directory with --data-dir", dir, a.name)
		case dir == filepath.Dir(dir):
			return nil
		}
	}
}

func dataDirMode() fs.FileMode {
	if os.Geteuid() == 0 && !entersByDescriptor {
		return 0o711
	}
	return 0o700
}

// command prepares a PostgreSQL program to run as the account. Its own process
// group keeps Ctrl-C away from it, and it sees none of certd's environment,
// which may hold secrets.
func (a *account) command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC"}
	if libs, ok := os.LookupEnv("LD_LIBRARY_PATH"); ok {
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+libs)
	}
	cmd.SysProcAttr = childAttributes()
	if a != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: a.uid, Gid: a.gid}
	}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// commandIn is command for a program that works on the cluster in dir. Where it
// can, the account enters dir through the inherited descriptor, so the
// directories above stay closed to it.
func (a *account) commandIn(ctx context.Context, dir *os.File, path string, args ...string) *exec.Cmd {
	data := dir.Name()
	if a != nil && entersByDescriptor {
		data = "/proc/self/fd/3"
	}
	cmd := a.command(ctx, path, args...)
	cmd.Env = append(cmd.Env, "PGDATA="+data)
	cmd.ExtraFiles = []*os.File{dir}
	return cmd
}
