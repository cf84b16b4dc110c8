//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestCase5Agent(t *testing.T) {
	ns := newNamespace(t, "agent")
	ns.apply("logsink.yaml")
	ns.apply("multi-model.yaml")
	host := ns.awaitReady("shared").Status.URL.Host
	ns.kubectl("wait", "pod/logsink", "--for", "condition=Ready", "--timeout", patience.String())

	ns.apply("trained-models.yaml")
	ns.awaitField("trainedmodel/first", `{.status.conditions[?(@.type=="Ready")].status}`, "True")
	eventually(t, "the first model answers", answers(host, "first", instance, answerV1))
	eventually(t, "the second model answers", answers(host, "second", instance, answerV2))

	eventually(t, "the sink has a request and its response", func() error {
		events := ns.kubectl("logs", "logsink")
		for _, want := range []string{
			"org.kubeflow.serving.inference.request shared " + instance,
			`org.kubeflow.serving.inference.response shared {"predictions":["high"]}`,
		} {
			if !strings.Contains(events, want) {
				return fmt.Errorf("no %q in:\n%s", want, events)
			}
		}
		return nil
	})

	ns.kubectl("delete", "trainedmodel/first", "--timeout", patience.String())
	eventually(t, "the first model is unloaded", func() error {
		answer, err := predict(host, "first", instance)
		if status, ok := errors.AsType[statusError](err); ok && status.code == http.StatusNotFound {
			return nil
		}
		return errors.Join(err, fmt.Errorf("got %q, want status 404", answer))
	})
	must(t, answers(host, "second", instance, answerV2)())
}
