package resources

import (
	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	corev1 "k8s.io/api/core/v1"

	"modelwright.dev/modelwright/pkg/child"
)

// basis fingerprints what the user wrote that reaches a component's pod template. It reads the stored
// service, so that neither runtimes nor settings move it, and skips the switches that hold a template.
// It is stored in clusters: changing what goes into it would release every held template.
func basis(stored *v1beta1.InferenceService, componentType v1beta1.ComponentType, mode constants.DeploymentModeType) string {
	role := roleOf(stored, componentType)
	ext := *role.GetExtensions()
	ext.AutoScaling, ext.DeploymentStrategy, ext.CanaryTrafficPercent, ext.ScaleMetricType = nil, nil, nil, nil
	if mode == constants.Standard {
		// Only Knative keeps these in the template.
		ext.MinReplicas, ext.MaxReplicas, ext.ScaleTarget, ext.ScaleMetric, ext.TimeoutSeconds = nil, 0, nil, nil, nil
	}
	var generation int64
	if stored.Spec.Predictor.WorkerSpec != nil {
		generation = stored.Generation // Multi-node pods carry it.
	}
	return child.Hash(role.GetImplementations(), role.pod, role.storageURIs, role.storageContainer, &ext,
		stored.Spec.Predictor.Name, generation, without(stored.Labels),
		without(stored.Annotations, constants.DisableAutoUpdateAnnotationKey, corev1.LastAppliedConfigAnnotation))
}
