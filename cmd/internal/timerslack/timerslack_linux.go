package timerslack

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// execWithSlack returns only if it fails.
func execWithSlack() error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding the program: %w", err)
	}
	// The slack belongs to a thread, and survives only on the one that calls exec.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack.Nanoseconds()), 0, 0, 0); err != nil {
		return fmt.Errorf("setting the slack: %w", err)
	}
	if err := os.Setenv(keepEnv, "true"); err != nil {
		return err
	}
	return fmt.Errorf("executing %s: %w", program, unix.Exec(program, os.Args, os.Environ()))
}
