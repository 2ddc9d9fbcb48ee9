package localpg

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// entersByDescriptor says that /proc/self/fd leads into an open directory
// whatever the permissions above it.
const entersByDescriptor = true

// childAttributes asks for SIGINT, PostgreSQL's fast shutdown, when the thread
// that started the child ends.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGINT}
}

// shortAlias returns a short path to dir. Another process can follow it only if
// it may inspect this one.
func shortAlias(dir string) (alias string, release func() error, err error) {
	f, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd()), f.Close, nil
}

// commandLines returns each visible process's command line, by process id.
func commandLines() (map[int]string, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	lines := make(map[int]string)
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			lines[pid] = commandLine(pid)
		}
	}
	return lines, nil
}

// commandLine is empty for a process that has ended.
func commandLine(pid int) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.ReplaceAll(string(line), "\x00", " ")
}

// mayWorkIn is false only if the process is known to work somewhere else.
func mayWorkIn(pid int, dir fs.FileInfo) bool {
	cwd, err := os.Stat(fmt.Sprintf("/proc/%d/cwd", pid))
	if err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	return os.SameFile(cwd, dir)
}
