// Package plugin runs the built kubectl plugin as a user would: with no cluster, and against a real API server.
package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"modelwright.dev/modelwright/test/cluster"
	"modelwright.dev/modelwright/test/rig"
)

func TestMain(m *testing.M) {
	code := m.Run()
	if shared != nil {
		shared.Stop()
	}
	os.Exit(code)
}

var program = sync.OnceValues(func() (string, error) {
	if out, err := exec.Command("make", "-C", cluster.Root(), "pkg/plugin/bundled/runtimes.yaml").CombinedOutput(); err != nil {
		return "", fmt.Errorf("bundling KServe's runtimes: %w\n%s", err, out)
	}
	return cluster.Build("modelwright.dev/modelwright/cmd/kubectl-modelwright")
})

// shell runs commands with nothing of the caller's environment, which might lead to another cluster.
type shell struct {
	t                   *testing.T
	program, kubeconfig string
	stdin               io.Reader
}

// offline has a kubeconfig that does not exist.
func offline(t *testing.T) shell {
	t.Helper()
	path, err := program()
	rig.Must(t, err)
	return shell{t: t, program: path, kubeconfig: filepath.Join(t.TempDir(), "none")}
}

func (s shell) in(t *testing.T) shell {
	s.t = t
	return s
}

func (s shell) using(program string) shell {
	s.program = program
	return s
}

func (s shell) render(input string, args ...string) *result {
	s.t.Helper()
	s.stdin = strings.NewReader(input)
	return s.run(append([]string{"render", "-f", "-"}, args...)...)
}

func (s shell) run(args ...string) *result {
	s.t.Helper()
	return s.start(args...).wait()
}

func (s shell) start(args ...string) *result {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	r := &result{t: s.t, cmd: exec.CommandContext(ctx, s.program, args...)}
	r.cmd.Env = []string{"KUBECONFIG=" + s.kubeconfig, "HOME=" + s.t.TempDir(), "PATH=" + filepath.Dir(s.program), "TERM=xterm"}
	r.cmd.Stdin, r.cmd.Stdout, r.cmd.Stderr = s.stdin, &r.stdout, &r.stderr
	rig.Must(s.t, r.cmd.Start())
	return r
}

// stream can be read while a program still writes it.
type stream struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// result is a run of a program. Its patterns are regular expressions, in which ^ and $ match at each line.
type result struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr stream
}

func (r *result) String() string {
	return fmt.Sprintf("%q\nstdout:\n%.5000s\nstderr:\n%.3000s", r.cmd.Args[1:], &r.stdout, &r.stderr)
}

func (r *result) wait() *result {
	r.t.Helper()
	if err := r.cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		rig.Must(r.t, err)
	}
	return r
}

func (r *result) interrupt() *result {
	r.t.Helper()
	rig.Must(r.t, r.cmd.Process.Signal(os.Interrupt))
	return r.wait()
}

// exits also holds every run to plain text, since none has a terminal, and to no panic, which would pass for exit code 2.
func (r *result) exits(code int) *result {
	r.t.Helper()
	if got := r.cmd.ProcessState.ExitCode(); got != code {
		r.t.Errorf("Exit code %d, want %d: %s", got, code, r)
	}
	return r.omits("\x1b|^panic: ")
}

func (r *result) prints(patterns ...string) *result {
	r.t.Helper()
	return r.expect(&r.stdout, patterns)
}

func (r *result) complains(patterns ...string) *result {
	r.t.Helper()
	return r.expect(&r.stderr, patterns)
}

func (r *result) omits(pattern string) *result {
	r.t.Helper()
	if len(unmatched(r.stdout.String()+r.stderr.String(), pattern)) == 0 {
		r.t.Errorf("%q should not match: %s", pattern, r)
	}
	return r
}

func (r *result) expect(s *stream, patterns []string) *result {
	r.t.Helper()
	if missing := unmatched(s.String(), patterns...); len(missing) > 0 {
		r.t.Errorf("Nothing matches %q: %s", missing, r)
	}
	return r
}

// await is for a program that still runs.
func (r *result) await(pattern string) {
	r.t.Helper()
	rig.Eventually(r.t, func() error {
		if len(unmatched(r.stdout.String()+r.stderr.String(), pattern)) > 0 {
			return fmt.Errorf("nothing matches %q: %s", pattern, r)
		}
		return nil
	})
}

func (r *result) decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout.String()), into); err != nil {
		r.t.Fatalf("%v: %s", err, r)
	}
}

func unmatched(text string, patterns ...string) (missing []string) {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			missing = append(missing, pattern)
		}
	}
	return missing
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	rig.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	return path
}

// service is a manifest; annotations and spec are YAML without their braces.
func service(name, annotations, spec string) string {
	return fmt.Sprintf("{apiVersion: serving.kserve.io/v1beta1, kind: InferenceService, metadata: {name: %s, annotations: {%s}}, spec: {%s}}", name, annotations, spec)
}

const (
	sklearn     = `predictor: {model: {modelFormat: {name: sklearn}, storageUri: "s3://models/a"}}`
	cobol       = `predictor: {model: {modelFormat: {name: cobol}, storageUri: "s3://models/a"}}`
	transformer = `, transformer: {containers: [{name: main, image: "transformer:1"}]}`
)
