//go:build !linux

package cluster

import "syscall"

// ownProcessGroup keeps Ctrl-C from reaching a process before we stop it in order.
func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
