package resources

import (
	"fmt"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	"github.com/kserve/kserve/pkg/utils"
	"k8s.io/utils/ptr"

	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/spec"
)

// scope is a set of places, along four dimensions: the part of the object, the mode, the autoscaler class and the kind of route.
// A dimension of which it names nothing does not narrow it.
type scope uint32

const (
	// onService is a service's own metadata, and onGraph all of a graph.
	onService scope = 1 << iota
	onPredictor
	onCanary
	onTransformer
	onExplainer
	onGraph

	inStandard
	inKnative
	inModelMesh

	byHPA
	byKEDA
	byNone
	byExternal

	unpublished
	viaIngress
	viaIstioIngress
	viaTimedHTTPRoute
	viaUntimedHTTPRoute
	viaVirtualService
	// viaKnative is Knative's own route, which a Knative Service has beside any other.
	viaKnative

	nowhere

	onComponents  = onPredictor | onCanary | onTransformer | onExplainer
	viaAnyIngress = viaIngress | viaIstioIngress
	viaHTTPRoute  = viaTimedHTTPRoute | viaUntimedHTTPRoute
)

// dimensions has each place with the words that a warning has for it.
var dimensions = [][]struct {
	scope
	words string
}{{
	{onService, "on a service"},
	{onPredictor, "on a predictor"},
	{onCanary, "on a canary"},
	{onTransformer, "on a transformer"},
	{onExplainer, "on an explainer"},
	{onGraph, "on a graph"},
}, {
	{inModelMesh, "in ModelMesh mode"},
	{inStandard, "in Standard mode"},
	{inKnative, "in Knative mode"},
}, {
	{byHPA, "under autoscaler class hpa"},
	{byKEDA, "under autoscaler class keda"},
	{byNone, "under autoscaler class none"},
	{byExternal, "under autoscaler class external"},
}, {
	{unpublished, "without a public route"},
	{viaIngress, "under an Ingress"},
	{viaIstioIngress, "under an Ingress of class istio"},
	{viaTimedHTTPRoute, "under Gateway API"},
	{viaUntimedHTTPRoute, "under Gateway API with disableHTTPRouteTimeout"},
	{viaVirtualService, "under a VirtualService"},
	{viaKnative, "where Knative alone makes the route"},
}}

func (s scope) is(anyOf scope) bool {
	return s&anyOf != 0
}

// outside reports whether s and applies have nothing in common in some dimension. where then follows "has no effect".
func (s scope) outside(applies scope) (where string, outside bool) {
	if applies == nowhere {
		return "", true
	}
	for _, places := range dimensions {
		var dimension scope
		for _, place := range places {
			dimension |= place.scope
		}
		if !applies.is(dimension) || s.is(applies&dimension) {
			continue
		}
		for _, place := range places {
			if s.is(place.scope) {
				return place.words, true
			}
		}
	}
	return "", false
}

// part is a service's metadata, one of its components or canaries, or a graph.
type part struct {
	scope
	// path leads to its fields.
	path        string
	annotations map[string]string
	labels      map[string]string
	// A service's metadata has neither of these, and a graph no component.
	*v1beta1.ComponentExtensionSpec
	component v1beta1.Component
	canary    *v1beta1.CanarySpec

	service *v1beta1.InferenceService
	config  *config.Config
}

// partsOf returns a service's metadata, its components and, where they run, its canaries.
func partsOf(isvc *v1beta1.InferenceService, mode constants.DeploymentModeType, cfg *config.Config) []*part {
	modes := workloadModes(isvc, mode)
	route := routeScope(isvc, mode, modes, cfg)
	metadata := &part{
		scope: onService | modeScope(mode) | route, annotations: isvc.Annotations, labels: isvc.Labels, service: isvc, config: cfg,
	}
	parts := []*part{metadata}

	add := func(on, modes scope, path string, component v1beta1.Component, inherited map[string]string) *part {
		ext := component.GetExtensions()
		runs := modes | classScope(modes, utils.Union(isvc.Annotations, inherited, ext.Annotations))
		metadata.scope |= runs
		p := &part{
			scope: on | runs | route, path: path, annotations: ext.Annotations, labels: ext.Labels,
			ComponentExtensionSpec: ext, component: component, service: isvc, config: cfg,
		}
		parts = append(parts, p)
		return p
	}
	add(onPredictor, modeScope(mode), "spec.predictor", &isvc.Spec.Predictor, nil)
	if isvc.Spec.Transformer != nil {
		add(onTransformer, modes, "spec.transformer", isvc.Spec.Transformer, nil)
	}
	if isvc.Spec.Explainer != nil && modes != 0 {
		add(onExplainer, modes, "spec.explainer", isvc.Spec.Explainer, nil)
	}
	if mode == constants.Standard {
		for i := range isvc.Spec.Canary {
			canary := &isvc.Spec.Canary[i]
			p := add(onCanary, modes, fmt.Sprintf("spec.canary[%d].predictor", i), &canary.Predictor, isvc.Spec.Predictor.Annotations)
			p.canary = canary
		}
	}
	return parts
}

// graphPart returns the one part that a graph is.
func (r *Resolved) graphPart() *part {
	mode := modeScope(r.Mode)
	route := routeScope(r.Service, r.Mode, mode, r.Config) &^ viaVirtualService
	if exposed, _ := Exposed(r.graph); !exposed && r.Mode == constants.Standard {
		route = unpublished
	}
	return &part{
		scope: onGraph | mode | classScope(mode, r.graph.Annotations) | route, path: "spec",
		annotations: r.graph.Annotations, labels: r.graph.Labels,
		ComponentExtensionSpec: routerExtensions(r.graph), service: r.Service, config: r.Config,
	}
}

// modeScope is empty for a mode that cannot be read, so that nothing is said to be ignored for it.
func modeScope(mode constants.DeploymentModeType) scope {
	switch mode {
	case constants.Standard:
		return inStandard
	case constants.Knative:
		return inKnative
	case constants.ModelMeshDeployment:
		return inModelMesh
	}
	return 0
}

// workloadModes says how the components that are ours to run do so.
func workloadModes(isvc *v1beta1.InferenceService, mode constants.DeploymentModeType) scope {
	switch {
	case mode != constants.ModelMeshDeployment:
		return modeScope(mode)
	case isvc.Spec.Transformer == nil:
		return 0
	}
	// A ModelMesh service's transformer is either, and only its status can tell which.
	switch status := isvc.Status.Components[v1beta1.TransformerComponent]; {
	case status.LatestCreatedRevision != "":
		return inKnative
	case status.URL != nil:
		return inStandard
	}
	return inStandard | inKnative
}

func classScope(modes scope, annotations map[string]string) scope {
	if !modes.is(inStandard) {
		return 0
	}
	switch class, _ := spec.AutoscalerClass(annotations); class { // Resolve refuses a bad one.
	case constants.AutoscalerClassHPA:
		return byHPA
	case constants.AutoscalerClassKeda:
		return byKEDA
	case constants.AutoscalerClassNone:
		return byNone
	case constants.AutoscalerClassExternal:
		return byExternal
	}
	return 0
}

func routeScope(isvc *v1beta1.InferenceService, mode constants.DeploymentModeType, modes scope, cfg *config.Config) scope {
	var route scope
	if mode == constants.ModelMeshDeployment && modes == 0 {
		return unpublished
	}
	if modes.is(inStandard) {
		route |= standardRouteScope(Published(isvc, constants.Standard, cfg), &cfg.Ingress)
	}
	switch {
	case !modes.is(inKnative):
	case ClusterLocal(isvc, constants.Knative):
		route |= viaKnative | unpublished
	case cfg.Ingress.DisableIstioVirtualHost:
		route |= viaKnative
	default:
		route |= viaKnative | viaVirtualService
	}
	return route
}

func standardRouteScope(published bool, ingress *config.Ingress) scope {
	switch {
	case !published:
		return unpublished
	case ingress.EnableGatewayAPI && ingress.DisableHTTPRouteTimeout:
		return viaUntimedHTTPRoute
	case ingress.EnableGatewayAPI:
		return viaTimedHTTPRoute
	case istioServesIngresses(ingress):
		return viaIstioIngress
	}
	return viaIngress
}

// istioServesIngresses matters for TLS: Istio reads an Ingress's Secret in its gateway's namespace, and not in the Ingress's.
func istioServesIngresses(ingress *config.Ingress) bool {
	return ptr.Deref(ingress.IngressClassName, "") == "istio"
}
