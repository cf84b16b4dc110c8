package timerslack

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// execWithSlack returns only if it fails, or if the slack is wide enough already.
func execWithSlack() error {
	inherited, err := currentSlack()
	if err != nil {
		return fmt.Errorf("reading the slack: %w", err)
	}
	if inherited >= slack {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding the program: %w", err)
	}
	// The slack belongs to a thread, and survives only on the one that calls exec.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := setSlack(slack); err != nil {
		return fmt.Errorf("setting the slack: %w", err)
	}
	if err := os.Setenv(keepEnv, "true"); err != nil {
		return err
	}
	return fmt.Errorf("executing %s: %w", program, unix.Exec(program, os.Args, os.Environ()))
}

// currentSlack returns the slack of the calling thread.
func currentSlack() (time.Duration, error) {
	nanoseconds, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	return time.Duration(nanoseconds), err
}

// setSlack sets the slack of the calling thread, and so of the threads and processes that it starts.
func setSlack(to time.Duration) error {
	return unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(to), 0, 0, 0) //nolint:gosec // A slack is not negative.
}
