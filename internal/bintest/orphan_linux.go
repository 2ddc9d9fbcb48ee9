package bintest

import "syscall"

// dieWithTest ends a child even if the test binary is killed or times out, when no cleanup runs.
func dieWithTest(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
