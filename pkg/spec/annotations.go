package spec

import (
	"strings"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/parse"
)

const (
	prefix = "modelwright.dev/"

	// PausedAnnotation, on a service, a runtime or a namespace, stops all writes to its children.
	PausedAnnotation = prefix + "paused"
)

// Ours reports whether a key is Modelwright's own. Those are never passed on to a child.
func Ours(key string) bool {
	return strings.HasPrefix(key, prefix)
}

// Mode is how a service is deployed. Once the status has recorded it, nothing changes it.
func Mode(isvc *v1beta1.InferenceService, cfg *config.Config) (constants.DeploymentModeType, error) {
	if mode, err := config.Mode("status.deploymentMode", isvc.Status.DeploymentMode); err == nil {
		return mode, nil
	}
	value, ok := isvc.Annotations[constants.DeploymentMode]
	if !ok {
		return constants.DeploymentModeType(cfg.Deploy.DefaultDeploymentMode), nil
	}
	mode, err := config.Mode(constants.DeploymentMode, value)
	if err != nil {
		return "", Invalid("metadata.annotations", "%v", err)
	}
	return mode, nil
}

// AutoscalerClass says what scales a component in Standard mode.
func AutoscalerClass(annotations map[string]string) (constants.AutoscalerClassType, error) {
	value, ok := annotations[constants.AutoscalerClass]
	if !ok {
		return constants.DefaultAutoscalerClass, nil
	}
	class, err := parse.OneOf(constants.AutoscalerClass, value, constants.AutoscalerAllowedClassList...)
	if err != nil {
		return "", Invalid("metadata.annotations", "%v", err)
	}
	return class, nil
}

// Paused reads PausedAnnotation. A value that cannot be read pauses: whoever wrote it wanted the brake.
func Paused(obj metav1.Object) bool {
	return switchedOn(obj, PausedAnnotation)
}

// Frozen reads disable-auto-update. A value that cannot be read freezes, which restarts nothing.
func Frozen(obj metav1.Object) bool {
	return switchedOn(obj, constants.DisableAutoUpdateAnnotationKey)
}

func switchedOn(obj metav1.Object, key string) bool {
	value, ok := obj.GetAnnotations()[key]
	if !ok {
		return false
	}
	on, err := parse.Bool(key, value)
	return on || err != nil
}
