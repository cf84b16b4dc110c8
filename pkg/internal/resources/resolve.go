// Package resources turns an InferenceService into the objects that serve it. Resolve gathers what
// the spec refers to; the Make functions are pure, and leave their arguments untouched.
package resources

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	"github.com/kserve/kserve/pkg/utils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/internal/budget"
	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/failure"
	"modelwright.dev/modelwright/pkg/internal/sleep"
	"modelwright.dev/modelwright/pkg/runtimes"
	"modelwright.dev/modelwright/pkg/spec"
	"modelwright.dev/modelwright/pkg/storage"
)

// SkippedNamespaceLabel keeps the pod webhook, like KServe's, out of a namespace.
const SkippedNamespaceLabel = "control-plane"

// Sources is where the things that a spec refers to are looked up.
type Sources struct {
	Runtimes runtimes.Catalog
	Storage  storage.Provider
	// Namespace returns one by name, or nil. It may itself be nil.
	Namespace func(ctx context.Context, name string) *corev1.Namespace
}

// Resolved is a service with everything that it refers to resolved.
type Resolved struct {
	// Service is a copy, with defaults.
	Service *v1beta1.InferenceService
	Mode    constants.DeploymentModeType
	Config  *config.Config
	// Runtime is the predictor's, if it has one.
	Runtime *runtimes.Runtime
	// Components holds the predictor, transformer and explainer, in that order, as far as they are ours to run.
	Components []*Component
	Canaries   []*Component
	// Host is the custom host and the certificate that the service has been granted.
	Host Host
	// Exposure narrows or widens the routes that the settings would give it.
	Exposure Exposure
	// Sleep is what its annotations ask for. Its components say whether they get that.
	Sleep sleep.Settings

	// shares are the weights of the HTTPRoutes, where those do not follow from Canaries.
	shares *[]Share
	// templated holds what domainTemplate gives the service and its components, where that has been worked out beforehand.
	templated *templatedHosts
	// membersWake is how many seconds a graph's request may wait for its members to wake.
	membersWake int64
	// uninjected says that the pod webhook passes over the namespace.
	uninjected bool
	// graph is set for a router. Service then only lends the builders its metadata.
	graph *v1alpha1.InferenceGraph
}

// Component is one workload, whatever its role and mode.
type Component struct {
	Type                v1beta1.ComponentType
	Name                string
	Labels, Annotations map[string]string
	Pod                 corev1.PodSpec
	*v1beta1.ComponentExtensionSpec
	Class constants.AutoscalerClassType
	// Inputs hash what the pod template is built from.
	Inputs child.Inputs

	// Worker is set on a multi-node predictor.
	Worker *Component
	// Canary is set on an entry of spec.canary.
	Canary *v1beta1.CanarySpec

	// Asked is the stable predictor's minimum before its canaries' replicas came out of it, and otherwise 0.
	Asked int32
	// Sleeps means that it is scaled to zero while it is idle.
	Sleeps bool
	// NeverZero keeps a Deployment without an autoscaler from being set to its minimum of 0, from which nothing would wake it.
	NeverZero bool

	// app selects the pods.
	app string
	// ports are its Service's, where those do not follow from Pod.
	ports []corev1.ServicePort
	// headless says that its Service has no cluster IP.
	headless bool
}

// Resolve looks up what a service refers to. What keeps it from being deployed is a *spec.Fault;
// any other error is transient.
func Resolve(ctx context.Context, stored *v1beta1.InferenceService, cfg *config.Config, sources Sources) (_ *Resolved, err error) {
	defer failure.Recover(ctx, &err)

	r := resolver{Resolved: &Resolved{Config: cfg}, Sources: sources, stored: stored, budget: new(budget.Budget)}
	if r.Mode, err = spec.Mode(stored, cfg); err != nil {
		return nil, err
	}
	if r.Service, err = spec.WithDefaults(stored, r.Mode, cfg); err != nil {
		return nil, err
	}
	if sources.Namespace != nil {
		if namespace := sources.Namespace(ctx, stored.Namespace); namespace != nil {
			r.uninjected = metav1.HasLabel(namespace.ObjectMeta, SkippedNamespaceLabel)
		}
	}
	stable := r.Service.Spec.Predictor.DeepCopy()
	types := ComponentTypes(r.Service, r.Mode)
	// All components are checked first, so that a missing runtime does not hide a fault that only an edit can cure.
	for _, componentType := range types {
		if err := check(r.Service, componentType); err != nil {
			return nil, locateFault(err, componentType, "spec."+string(componentType))
		}
	}
	for _, componentType := range types {
		component, err := r.budgeted(ctx, r.Service, componentType)
		if err != nil {
			return nil, locateFault(err, componentType, "spec."+string(componentType))
		}
		r.Components = append(r.Components, component)
	}
	if r.Mode == constants.Standard {
		if err := r.canaries(ctx, stable); err != nil {
			return nil, err
		}
		r.chooseSleepers()
		r.templated = r.expandDomainTemplate()
	}
	return r.Resolved, nil
}

// With returns a copy that has other components, such as those that take the traffic for now.
func (r *Resolved) With(components []*Component) *Resolved {
	with := *r
	with.Components = components
	return &with
}

// withOwnExtensions returns a copy whose ComponentExtensionSpec may be changed.
func (c *Component) withOwnExtensions() *Component {
	with := *c
	with.ComponentExtensionSpec = new(*c.ComponentExtensionSpec)
	return &with
}

// ComponentTypes lists the components that we run for a service. ModelMesh runs its own predictors.
func ComponentTypes(isvc *v1beta1.InferenceService, mode constants.DeploymentModeType) []v1beta1.ComponentType {
	var types []v1beta1.ComponentType
	if mode != constants.ModelMeshDeployment {
		types = append(types, v1beta1.PredictorComponent)
	} else if isvc.Spec.Transformer == nil || isvc.Status.Components[v1beta1.PredictorComponent].URL == nil {
		return nil // The transformer has to be told where ModelMesh put the model.
	}
	if isvc.Spec.Transformer != nil {
		types = append(types, v1beta1.TransformerComponent)
	}
	if isvc.Spec.Explainer != nil {
		types = append(types, v1beta1.ExplainerComponent)
	}
	return types
}

// Component returns the component of that type, or nil.
func (r *Resolved) Component(componentType v1beta1.ComponentType) *Component {
	at := slices.IndexFunc(r.Components, func(c *Component) bool { return c.Type == componentType })
	if at < 0 {
		return nil
	}
	return r.Components[at]
}

// Entry is the component that clients' requests reach first.
func (r *Resolved) Entry() *Component {
	if transformer := r.Component(v1beta1.TransformerComponent); transformer != nil {
		return transformer
	}
	return r.Component(v1beta1.PredictorComponent)
}

// locateFault fills in the component and the field of a fault that does not name them yet.
func locateFault(err error, component v1beta1.ComponentType, field string) error {
	if fault, ok := errors.AsType[*spec.Fault](err); ok {
		if fault.Component == "" {
			fault.Component = component
		}
		if fault.Field == "" {
			fault.Field = field
		}
	}
	return err
}

// passedOn returns the annotations that may reach a child.
func (r *Resolved) passedOn(annotations map[string]string) map[string]string {
	return without(annotations, r.Config.InferenceService.ServiceAnnotationDisallowedList...)
}

// without returns a copy of a map that lacks the given keys and all of Modelwright's.
func without(from map[string]string, keys ...string) map[string]string {
	return utils.Filter(from, func(key string) bool { return !spec.Ours(key) && !slices.Contains(keys, key) })
}

func childMeta(isvc *v1beta1.InferenceService, name string, labels, annotations map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            name,
		Namespace:       isvc.Namespace,
		Labels:          maps.Clone(labels),
		Annotations:     maps.Clone(annotations),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(isvc, v1beta1.SchemeGroupVersion.WithKind("InferenceService"))},
	}
}

func (r *Resolved) metaOf(c *Component) metav1.ObjectMeta {
	return r.childMeta(c.Name, c.Labels, c.Annotations)
}

// childMeta is for the kinds of children that a graph has too.
func (r *Resolved) childMeta(name string, labels, annotations map[string]string) metav1.ObjectMeta {
	meta := childMeta(r.Service, name, labels, annotations)
	if r.graph != nil {
		meta.OwnerReferences[0] = *metav1.NewControllerRef(r.graph, v1alpha1.SchemeGroupVersion.WithKind("InferenceGraph"))
	}
	return meta
}
