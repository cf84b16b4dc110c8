package timerslack

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const asProgramEnv = "TIMERSLACK_TEST_PROGRAM"

// slackAtStart is read before Widen can have set it on this thread, and so is what the runtime's own threads have.
var slackAtStart, errAtStart = unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)

// TestMain lets the test binary stand in for a program that calls Widen.
func TestMain(m *testing.M) {
	if os.Getenv(asProgramEnv) == "" {
		os.Exit(m.Run())
	}
	fmt.Println("started")
	Widen()
	fmt.Printf("process %d has %v and %q\n", os.Getpid(), time.Duration(slackAtStart), os.Args[1:])
}

func TestWiden(t *testing.T) {
	program, err := os.Executable()
	if err != nil || errAtStart != nil {
		t.Fatal(err, errAtStart)
	}
	tests := []struct {
		name, keep string
		wantStarts int
		wantSlack  time.Duration
		wantErr    string
	}{
		{name: "by default", wantStarts: 2, wantSlack: slack},
		{name: "not kept", keep: "false", wantStarts: 2, wantSlack: slack},
		{name: "kept", keep: "true", wantStarts: 1, wantSlack: time.Duration(slackAtStart)},
		{name: "a bad value", keep: "perhaps", wantErr: keepEnv},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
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
