package cluster

import "syscall"

// ownProcessGroup keeps Ctrl-C from reaching a process before we stop it in order, and ends it if we crash.
func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
