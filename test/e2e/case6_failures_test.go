//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
)

func TestCase6Failures(t *testing.T) {
	ns := newNamespace(t, "failures")
	ns.apply("failures.yaml")

	for _, want := range []struct{ service, reason, message string }{
		{"no-model", "ModelLoadFailed", "missing/model.json: 404 Not Found"},
		{"no-image", "ImagePullFailed", "localhost:5000/e2e/missing:1"},
		{"no-room", "Unschedulable", "Insufficient cpu"},
	} {
		t.Run(want.reason, func(t *testing.T) {
			isvc := ns.in(t).awaitService(want.service, "shows the cause", func(isvc *v1beta1.InferenceService) bool {
				got := isvc.Status.GetCondition(v1beta1.PredictorReady)
				return got.IsFalse() && got.Reason == want.reason && strings.Contains(got.Message, want.message)
			})
			if isvc.Status.IsReady() {
				t.Error("The service is ready though its predictor is not")
			}
		})
	}
}
