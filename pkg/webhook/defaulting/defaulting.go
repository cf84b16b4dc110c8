// Package defaulting stores KServe's defaults in an InferenceService: its controller cannot serve
// a spec without them, and users must be able to go back to it.
package defaulting

import (
	"fmt"
	"maps"
	"strings"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	"github.com/kserve/kserve/pkg/utils"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/spec"
)

// InferenceService defaults isvc in place, and returns warnings. stored is nil on creation.
func InferenceService(isvc, stored *v1beta1.InferenceService, cfg *config.Config) []string {
	untouched := stored != nil && equality.Semantic.DeepEqual(&isvc.Spec, &stored.Spec) &&
		maps.Equal(isvc.Labels, stored.Labels) && maps.Equal(isvc.Annotations, stored.Annotations)
	if untouched || len(isvc.Spec.Predictor.GetImplementations()) == 0 {
		return nil // The latter is validation's to refuse.
	}
	spellAsKServeDoes(isvc, stored)
	legacy := spec.LegacyFramework(&isvc.Spec.Predictor)
	written := isvc.ObjectMeta.DeepCopy()

	deploy := cfg.Deploy
	if stored != nil && stored.Status.DeploymentMode != "" {
		deploy.DefaultDeploymentMode = "" // A running service does not follow the default.
	}
	isvc.DefaultInferenceService(&cfg.InferenceService, &deploy, &cfg.Security, nil, nil)
	keepModelCache(isvc, written)
	keepStoredMode(isvc, stored)

	if model := isvc.Spec.Predictor.Model; legacy != "" && spec.LegacyFramework(&isvc.Spec.Predictor) == "" {
		return []string{fmt.Sprintf("spec.predictor.%s is stored as spec.predictor.model, which GitOps tools see as drift; "+
			"write model: {modelFormat: {name: %s}} with the same fields", legacy, model.ModelFormat.Name)}
	}
	return nil
}

// spellAsKServeDoes corrects the letter case and spaces of a value that is being set.
func spellAsKServeDoes(isvc, stored *v1beta1.InferenceService) {
	changed := func(key string) bool {
		return metav1.HasAnnotation(isvc.ObjectMeta, key) && (stored == nil || stored.Annotations[key] != isvc.Annotations[key])
	}
	if mode, err := config.Mode("", isvc.Annotations[constants.DeploymentMode]); err == nil && changed(constants.DeploymentMode) {
		isvc.Annotations[constants.DeploymentMode] = string(mode)
	}
	if class, err := spec.AutoscalerClass(isvc.Annotations); err == nil && changed(constants.AutoscalerClass) {
		isvc.Annotations[constants.AutoscalerClass] = string(class)
	}
}

// keepStoredMode leaves the annotation as it was spelt: it is in the pod template, so a new spelling would restart the pods.
func keepStoredMode(isvc, stored *v1beta1.InferenceService) {
	if stored == nil || stored.Status.DeploymentMode == "" {
		return
	}
	spelling := stored.Annotations[constants.DeploymentMode]
	was, err := config.Mode("", spelling)
	if now, set := isvc.Annotations[constants.DeploymentMode]; err == nil && (!set || now == string(was)) {
		metav1.SetMetaDataAnnotation(&isvc.ObjectMeta, constants.DeploymentMode, spelling)
	}
}

// keepModelCache restores what KServe's defaulter drops when it is shown no model caches, which we do not read.
// That holds only while the cache still has this model.
func keepModelCache(isvc *v1beta1.InferenceService, written *metav1.ObjectMeta) {
	uri, source := isvc.Spec.Predictor.GetImplementation().GetStorageUri(), written.Annotations[constants.LocalModelSourceUriAnnotationKey]
	if uri == nil || source == "" || !strings.HasPrefix(*uri, source) || metav1.HasAnnotation(*written, constants.DisableLocalModelKey) {
		return
	}
	isvc.Labels, isvc.Annotations = utils.Union(written.Labels, isvc.Labels), utils.Union(written.Annotations, isvc.Annotations)
}
