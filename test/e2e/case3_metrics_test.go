//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestCase3Metrics(t *testing.T) {
	ns := newNamespace(t, "metrics")
	ns.apply("service.yaml")
	ns.apply("prometheus.yaml")
	host := ns.awaitReady("iris").Status.URL.Host

	// Only an answered request is counted, so the total is exactly five.
	eventually(t, "the model answers", answers(host, "iris", instance, answerV1))
	for range 4 {
		must(t, answers(host, "iris", instance, answerV1)())
	}

	query := map[string]string{"query": `classifier_predictions_total{model="iris", service="iris-metrics"} == 5`}
	eventually(t, "Prometheus has counted five predictions", func() error {
		body, err := kube.CoreV1().Services(ns.name).ProxyGet("http", "prometheus", "9090", "/api/v1/query", query).DoRaw(t.Context())
		if err != nil {
			return err
		}
		var response struct{ Data struct{ Result []any } }
		if err := json.Unmarshal(body, &response); err != nil || len(response.Data.Result) != 1 {
			return fmt.Errorf("it answered %s", body)
		}
		return nil
	})
}
