package timerslack

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

const asProgramEnv = "TIMERSLACK_TEST_PROGRAM"

// slackAtStart is read before Widen can have set it on this thread, and so is what the runtime's own threads have.
var slackAtStart, errAtStart = currentSlack()

// TestMain lets the test binary stand in for a program that calls Widen.
func TestMain(m *testing.M) {
	if os.Getenv(asProgramEnv) == "" {
		os.Exit(m.Run())
	}
	fmt.Println("started")
	Widen()
	fmt.Printf("process %d has %v and %q\n", os.Getpid(), slackAtStart, os.Args[1:])
}

func TestWiden(t *testing.T) {
	program, err := os.Executable()
	if err != nil || errAtStart != nil {
		t.Fatal(err, errAtStart)
	}
	const narrow, wide = slack / 10, slack * 10
	tests := []struct {
		name, keep string
		inherited  time.Duration
		wantStarts int
		wantSlack  time.Duration
		wantErr    string
	}{
		{name: "by default", inherited: narrow, wantStarts: 2, wantSlack: slack},
		{name: "not kept", keep: "false", inherited: narrow, wantStarts: 2, wantSlack: slack},
		{name: "kept", keep: "true", inherited: narrow, wantStarts: 1, wantSlack: narrow},
		{name: "wider already", inherited: wide, wantStarts: 1, wantSlack: wide},
		{name: "a bad value", keep: "perhaps", inherited: narrow, wantErr: keepEnv},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			runtime.LockOSThread() // The program inherits from this thread, which ends with the subtest.
			if err := setSlack(tt.inherited); err != nil {
				t.Fatal(err)
			}
			cmd := exec.CommandContext(t.Context(), program, "wake", "two words")
			cmd.Env = append(os.Environ(), asProgramEnv+"=true", keepEnv+"="+tt.keep)

			output, err := cmd.CombinedOutput()

			if tt.wantErr != "" {
				if err == nil || !strings.Contains(string(output), tt.wantErr) {
					t.Errorf("Got %v and %q, want a failure that names %s", err, output, tt.wantErr)
				}
				return
			}
			if err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			want := strings.Repeat("started\n", tt.wantStarts)
			want += fmt.Sprintf("process %d has %v and %q\n", cmd.Process.Pid, tt.wantSlack, cmd.Args[1:])
			if string(output) != want {
				t.Errorf("Got %q, want %q", output, want)
			}
		})
	}
}
