//go:build e2e

// Package e2e tests Modelwright with real pods and real requests. Start it with run.sh.
package e2e

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	kserve "github.com/kserve/kserve/pkg/client/clientset/versioned"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	systemNamespace = "modelwright-system"
	patience        = 2 * time.Minute
)

var (
	kube    kubernetes.Interface
	serving kserve.Interface
)

func TestMain(m *testing.M) {
	for _, name := range []string{"KUBECONFIG", "E2E_GATEWAY", "E2E_STATE"} {
		if os.Getenv(name) == "" {
			log.Fatalf("%s is not set; start these tests with test/e2e/run.sh", name)
		}
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = -1
	kube, serving = kubernetes.NewForConfigOrDie(config), kserve.NewForConfigOrDie(config)
	m.Run()
}

// command runs a program in the root of the checkout, and returns what it printed.
func command(stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = filepath.Join("..", ".."), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := command("", program, args...)
	must(t, err)
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually repeats check until it passes, and otherwise fails with its last complaint.
func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(start) > patience {
			t.Fatalf("Timed out waiting until %s: %v", what, err)
		}
		time.Sleep(300 * time.Millisecond)
	}
	t.Logf("%s (%.1fs)", what, time.Since(start).Seconds())
}
