package namespace

import (
	"context"
	"errors"
	"strings"

	"github.com/kserve/kserve/pkg/constants"
	"google.golang.org/protobuf/proto"
	istiotelemetry "istio.io/api/telemetry/v1alpha1"
	istiotype "istio.io/api/type/v1beta1"
	telemetryv1alpha1 "istio.io/client-go/pkg/apis/telemetry/v1alpha1"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/optional"
)

const telemetryName = "enable-prometheus-metrics"

// Telemetry is how a namespace's Istio Telemetry stands.
type Telemetry struct {
	// Wanted is false where Istio is absent, or the feature is switched off.
	Wanted bool
	// Name is that of the Telemetry in force, if any; Users is set if it is not ours.
	Name  string
	Users bool
	Err   error
}

// MakeTelemetry returns the Telemetry that turns on Istio's metrics for a namespace's predictors.
func MakeTelemetry(namespace string) *telemetryv1alpha1.Telemetry {
	t := &telemetryv1alpha1.Telemetry{ObjectMeta: sharedMeta(namespace, telemetryName)}
	t.Spec.Selector = &istiotype.WorkloadSelector{MatchLabels: map[string]string{constants.KServiceComponentLabel: string(constants.Predictor)}}
	t.Spec.Metrics = []*istiotelemetry.Metrics{{Providers: []*istiotelemetry.ProviderRef{{Name: "prometheus"}}}}
	return t
}

func (s *sync) telemetry(ctx context.Context) Telemetry {
	kind, want := s.Kinds.Telemetry, MakeTelemetry(s.namespace)
	all, err := kind.InNamespace(s.namespace)
	if errors.Is(err, optional.ErrNotInstalled) {
		return Telemetry{}
	} else if err != nil {
		return Telemetry{Wanted: s.cfg.Telemetry, Err: err}
	}
	s.pass.Owns = func(obj child.Object) bool {
		// With the feature off, what Open Data Hub left may still be Open Data Hub's.
		return obj.GetName() == telemetryName && (marked(obj) ||
			s.cfg.Telemetry && unmarked(obj) && proto.Equal(&obj.(*telemetryv1alpha1.Telemetry).Spec, &want.Spec))
	}

	state := Telemetry{Wanted: s.cfg.Telemetry && s.served}
	for _, obj := range all {
		// Istio allows one Telemetry for a workload.
		if !s.pass.Owns(obj) && (obj.GetName() == telemetryName || selectsPredictors(obj.(*telemetryv1alpha1.Telemetry))) {
			state.Name, state.Users = obj.GetName(), true
		}
	}
	if !state.Wanted || state.Users {
		state.Err = s.remove(ctx, kind, telemetryName)
		return state
	}
	result := s.pass.Apply(ctx, kind, want, "")
	if state.Err = result.Err; result.Object != nil {
		state.Name = telemetryName
	}
	return state
}

// selectsPredictors leaves out a Telemetry without a selector: that is the namespace's default, which ours refines.
func selectsPredictors(t *telemetryv1alpha1.Telemetry) bool {
	labels := t.Spec.GetSelector().GetMatchLabels()
	if component, ok := labels[constants.KServiceComponentLabel]; ok {
		return component == string(constants.Predictor)
	}
	return labels[constants.InferenceServicePodLabelKey] != "" || strings.HasSuffix(labels[constants.RawDeploymentAppLabel], "-predictor")
}
