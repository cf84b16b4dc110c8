package resources

import (
	"context"
	"slices"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	"github.com/kserve/kserve/pkg/utils"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/models"
	"modelwright.dev/modelwright/pkg/spec"
)

// Settled returns all the children that a service has once its pods are ready, with no cluster to observe.
func Settled(ctx context.Context, isvc *v1beta1.InferenceService, trained []*v1alpha1.TrainedModel, cfg *config.Config, sources Sources) ([]child.Object, error) {
	p, err := Resolve(ctx, isvc, cfg, sources)
	if err != nil || len(p.Components) == 0 {
		return nil, err
	}
	var children []child.Object
	if p.Mode != constants.ModelMeshDeployment && MultiModel(p.Service) {
		ready := *p.Service
		ready.Status.Conditions = duckv1.Conditions{{Type: apis.ConditionReady, Status: corev1.ConditionTrue}}
		children = append(children, MakeModelConfig(isvc, models.Allot(&ready, trained, "").JSON))
	}
	if utils.GetForceStopRuntime(isvc) {
		return children, nil
	}
	for _, c := range slices.Concat(p.Components, p.Canaries) {
		children = slices.Concat(children, p.Prerequisites(c), p.Workloads(c), p.Support(c))
	}

	var routing Routing
	if p.Mode == constants.Standard {
		routing, err = p.StandardRouting(nil)
	} else {
		routing, err = p.KnativeRouting(p.expectedKnativeURL())
	}
	if err != nil {
		return nil, spec.Invalid("metadata.name", "%v", err)
	}
	return slices.Concat(children, routing.Routes, p.Metrics()), nil
}

// expectedKnativeURL is the entry component's, as the status has it or else as Knative's default template makes it.
func (p *Plan) expectedKnativeURL() *apis.URL {
	entry := p.Entry()
	if url := p.Service.Status.Components[entry.Type].URL; url != nil {
		return url
	}
	if p.Service.Labels[constants.VisibilityLabel] == constants.ClusterLocalVisibility {
		return p.clusterURL(entry.Name)
	}
	domain := append(slices.Clone(p.Config.KnativeDomains), p.Config.Ingress.IngressDomain)[0]
	return apis.HTTP(entry.Name + "." + p.Service.Namespace + "." + domain)
}
