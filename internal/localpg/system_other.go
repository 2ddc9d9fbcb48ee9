//go:build unix && !linux

package localpg

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// entersByDescriptor is false because only Linux has /proc/self/fd.
const entersByDescriptor = false

// childAttributes cannot tie the child's life to ours here. The next start ends
// a PostgreSQL that outlived certd.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// shortAlias returns a short path to dir that this user's processes can follow.
func shortAlias(dir string) (alias string, release func() error, err error) {
	private, err := os.MkdirTemp("/tmp", "certd-")
	if err != nil {
		return "", nil, err
	}
	alias = filepath.Join(private, "data")
	if err := os.Symlink(dir, alias); err != nil {
		_ = os.Remove(private)
		return "", nil, err
	}
	return alias, func() error { return os.RemoveAll(private) }, nil
}

// commandLines returns each visible process's command line, by process id.
func commandLines() (map[int]string, error) {
	out, err := exec.Command("/bin/ps", "-axww", "-o", "pid=", "-o", "command=").Output()
	if err != nil {
		return nil, err
	}
	lines := make(map[int]string)
	for row := range strings.Lines(string(out)) {
		id, line, _ := strings.Cut(strings.TrimSpace(row), " ")
		if pid, err := strconv.Atoi(id); err == nil {
			lines[pid] = strings.TrimSpace(line)
		}
	}
	return lines, nil
}

// mayWorkIn is always true, because a process's directory cannot be seen here.
func mayWorkIn(int, fs.FileInfo) bool { return true }
