//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
)

func TestCase2Knative(t *testing.T) {
	ns := newNamespace(t, "knative")
	ns.apply("knative.yaml")
	status := ns.awaitReady("iris").Status

	// Nothing here routes by a VirtualService, so it is only read, and requests go where it points.
	predictor := status.Components[v1beta1.PredictorComponent]
	host := predictor.URL.Host
	ns.awaitField("virtualservice/iris", "{.spec.http[0].headers.request.set.Host}", "iris-predictor."+ns.name+".svc.cluster.local")
	if hosts := ns.kubectl("get", "virtualservice/iris", "--output", "jsonpath={.spec.hosts}"); !strings.Contains(hosts, `"`+status.URL.Host+`"`) {
		t.Errorf("The VirtualService's hosts %s lack %s", hosts, status.URL.Host)
	}
	eventually(t, "the model answers", answers(host, "iris", instance, answerV1))

	ns.awaitField("deployment/"+predictor.LatestReadyRevision+"-deployment", "{.spec.replicas}", "0")
	ns.awaitField("isvc/iris", `{.status.conditions[?(@.type=="Ready")].status}`, "True")
	// No retry: the very request that wakes the model must be answered.
	must(t, answers(host, "iris", instance, answerV1)())

	ns.patch("isvc/iris", fmt.Sprintf(`{"spec": {"predictor": {"canaryTrafficPercent": 20, "model": {"storageUri": %q}}}}`, modelV2))
	ns.awaitField("isvc/iris", "{.status.components.predictor.traffic[*].percent}", "20 80")
	eventually(t, "the canary answers", answers(host, "iris", instance, answerV2))

	const requests = 300
	counts := map[string]int{}
	for range requests {
		answer, err := predict(host, "iris", instance)
		must(t, err)
		counts[answer]++
	}
	// Ten points either way is over four standard deviations of a random split.
	if share := 100 * counts[answerV2] / requests; share < 10 || share > 30 {
		t.Errorf("The canary got %d%% of the requests, want about 20%%: %v", share, counts)
	}
	t.Logf("Answers: %v", counts)
}
