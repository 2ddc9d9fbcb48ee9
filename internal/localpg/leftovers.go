//go:build unix

package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// quitTimeout is how long a leftover process has to quit before it is killed.
	quitTimeout  = 5 * time.Second
	evictTimeout = 30 * time.Second
)

var postgresProgram = regexp.MustCompile(`(^|/)(postgres|postmaster)( |$)`)

// clusterName is unique to the directory on this machine. PostgreSQL shows it in
// the title of each process, which is how orphans are recognised.
func clusterName(dir fs.FileInfo) string {
	st := dir.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("certd-%x-%x", st.Dev, st.Ino)
}

// claim opens and locks the cluster's directory. Every PostgreSQL process
// inherits that descriptor, so winning the lock proves that none of an earlier
// run is left. It ends those that are: a backend busy with a query does not
// notice that its postmaster was killed.
func (c *cluster) claim(ctx context.Context) (*os.File, fs.FileInfo, error) {
	dir, err := os.Open(c.dir)
	if err != nil {
		return nil, nil, err
	}
	info, err := dir.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, dir.Close())
	}
	name, began := clusterName(info), time.Now()
	stuck := fmt.Errorf("processes of an earlier PostgreSQL still hold %s: end those with %s in their title", c.dir, name)
	err = poll(ctx, evictTimeout, stuck, func() (bool, error) {
		if locked, err := tryLock(dir); locked || err != nil {
			return locked, err
		}
		if time.Since(began) < quitTimeout {
			return false, signalCluster(name, syscall.SIGQUIT)
		}
		return false, signalCluster(name, syscall.SIGKILL)
	})
	if err == nil {
		err = c.removePIDFiles(info)
	}
	if err != nil {
		return nil, nil, errors.Join(err, dir.Close())
	}
	return dir, info, nil
}

func signalCluster(name string, sig syscall.Signal) error {
	lines, err := commandLines()
	if err != nil {
		return fmt.Errorf("list processes: %w", err)
	}
	for pid, line := range lines {
		backend := strings.HasPrefix(line, "postgres: "+name+": ")
		postmaster := strings.Contains(line, "/postgres --cluster_name="+name+" ")
		if backend || postmaster {
			_ = syscall.Kill(pid, sig) // it may have just ended
		}
	}
	return nil
}

// removePIDFiles removes what a killed PostgreSQL leaves, since PostgreSQL takes
// any live process with the recorded number for a rival. The only real rival is
// one started by hand, which holds no lock of ours.
func (c *cluster) removePIDFiles(dir fs.FileInfo) error {
	text, _ := c.readFile("postmaster.pid") // if unreadable, it names no process
	first, _, _ := strings.Cut(text, "\n")
	// Single-user mode writes a negative number.
	if pid, err := strconv.Atoi(strings.TrimPrefix(first, "-")); err == nil {
		lines, err := commandLines()
		if err != nil {
			return fmt.Errorf("list processes: %w", err)
		}
		byHand := postgresProgram.MatchString(lines[pid]) && !strings.Contains(lines[pid], "--cluster_name=certd-")
		if byHand && mayWorkIn(pid, dir) {
			return fmt.Errorf("a PostgreSQL that certd did not start (process %d) is using %s: stop it, or if that process serves another directory, remove postmaster.pid", pid, c.dir)
		}
	}
	for _, name := range []string{"postmaster.pid", socketName + ".lock"} {
		if err := os.Remove(filepath.Join(c.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
