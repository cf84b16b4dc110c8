// Package timerslack lets Linux serve the program's timers slightly late, which saves CPU.
//
// A controller or a webhook works in many short spells. During each, the Go runtime's monitor thread polls
// every 20 microseconds, and a wider timer slack makes it poll less often.
package timerslack

import (
	"cmp"
	"log"
	"os"
	"time"

	"modelwright.dev/modelwright/pkg/parse"
)

const (
	// slack is below the millisecond to which Go rounds its own timers. Linux's default is 50 microseconds.
	slack = 500 * time.Microsecond
	// keepEnv leaves the slack as it was inherited. It also keeps the program from executing itself twice.
	keepEnv = "KEEP_TIMER_SLACK"
)

// Widen executes the program again in the same process, with the wider slack, so it must come first in main.
// A thread inherits its slack, and the monitor thread has been started before any of our code runs.
func Widen() {
	keep, err := parse.Bool(keepEnv, cmp.Or(os.Getenv(keepEnv), "false"))
	if err != nil {
		log.Fatal(err)
	}
	if keep {
		return
	}
	if err := execWithSlack(); err != nil {
		log.Printf("Going on without a wider timer slack: %v", err)
	}
}
