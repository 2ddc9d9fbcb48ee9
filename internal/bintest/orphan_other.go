//go:build unix && !linux

package bintest

import "syscall"

// dieWithTest does nothing, since only Linux can tie a child to its parent.
func dieWithTest(*syscall.SysProcAttr) {}
