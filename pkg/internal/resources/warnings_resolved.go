package resources

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	kservetypes "github.com/kserve/kserve/pkg/types"
	"github.com/kserve/kserve/pkg/utils"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/serving/pkg/apis/autoscaling"

	"modelwright.dev/modelwright/pkg/internal/traffic"
)

// Warnings lists what only shows once the spec has met its runtime and the settings.
func (r *Resolved) Warnings() []string {
	var w warnings
	w.aboutPods(r)
	w.aboutMounts(r)
	w.aboutShares(r)
	w.aboutTimeouts(r)
	w.aboutSleepers(r)
	if r.Runtime != nil {
		_, err := declaredMetricsPort(r.Runtime.Spec.Annotations)
		w.when(err != nil && r.Config.MetricsService, r.Runtime.String(), "%v; that port is not scraped", err)
		runtimeFlags := flagsByContainer(r.Runtime.Spec.Containers)
		serverFlags := runtimeFlags[constants.InferenceServiceContainerName]
		w.aboutFlags(r, serverFlags, r.Service.Spec.Predictor.Model.Args, "spec.predictor.model.args")
		for i, container := range r.Service.Spec.Predictor.Containers {
			w.aboutFlags(r, runtimeFlags[container.Name], container.Args, fmt.Sprintf("spec.predictor.containers[%d].args", i))
		}
	}
	w.when(r.Mode == constants.Knative && !r.initialScaleAllowed(), autoscaling.InitialScaleAnnotationKey,
		"has no effect: it must be a number, and 0 needs allow-zero-initial-scale in Knative's config-autoscaler")
	if r.Mode == constants.Standard && r.Public() {
		_, topErr := r.templatedHost(r.Service.Name)
		for _, c := range r.Components {
			_, err := r.templatedHost(c.Name)
			w.when(err != nil && topErr == nil, "metadata.name", "the %s gets no host of its own: %v", c.Type, err)
		}
		byPath := r.Config.Ingress.PathTemplate != "" && r.Config.Ingress.EnableGatewayAPI
		w.when(r.sharesHost() && !byPath, "domainTemplate",
			"gives all services one host; put .Name into it, or use a pathTemplate under Gateway API")
	}
	return w
}

// UsesImageVolumes reports whether a model is mounted as an image volume, which old clusters cannot do.
func (r *Resolved) UsesImageVolumes() bool {
	return slices.ContainsFunc(r.Components, func(c *Component) bool {
		uris := []string{c.Annotations[constants.StorageInitializerSourceUriInternalAnnotationKey]}
		for _, source := range roleOf(r.Service, c.Type).storageURIs {
			uris = append(uris, source.Uri)
		}
		return slices.ContainsFunc(uris, func(uri string) bool {
			mode, _, isOCI := utils.ParseOciScheme(uri)
			nativeByDefault := isOCI && mode == "" && r.Config.StorageInitializer.OciModelMode == kservetypes.OciModelModeNative
			return mode == kservetypes.OciModelModeNative || nativeByDefault
		})
	})
}

// aboutPods is for what the pods need and will not get.
func (w *warnings) aboutPods(r *Resolved) {
	injected := slices.ContainsFunc(slices.Concat(r.Components, r.Canaries), needsPodWebhook)
	w.when(injected && r.uninjected, "metadata.namespace",
		"%s has the label %s, so its pods get neither their model nor an agent; remove the label",
		r.Service.Namespace, SkippedNamespaceLabel)
	// A headless Service maps no port, so callers go to the server's own and pass the agent by.
	calledHeadless := r.Mode == constants.Standard && r.Config.Service.ServiceClusterIPNone && len(r.Components) > 1

	for _, c := range r.Components {
		field := "spec." + string(c.Type)
		_, err := declaredMetricsPort(r.ownAnnotations(c))
		w.when(err != nil && r.Config.MetricsService, field, "%v; that port is not scraped", err)
		agentBypassed := calledHeadless && c.Type == v1beta1.PredictorComponent && traffic.HasAgent(c.Annotations)
		w.when(agentBypassed, field+" (logger, batcher)",
			"does not see the requests of a transformer or explainer, which call the server itself under serviceClusterIPNone")
		if r.Mode != constants.Standard {
			w.aboutDeadline(c)
		}
		if c.Class == constants.AutoscalerClassKeda {
			w.aboutRequests(r, c, field)
		}
		if c.Worker != nil {
			w.aboutGPUs(r.Service.Spec.Predictor.Model.Resources, c, field+".model.resources")
			for _, container := range r.Service.Spec.Predictor.WorkerSpec.Containers {
				w.aboutGPUs(container.Resources, c.Worker, workerField+".containers[0].resources")
			}
		}
	}
}

func needsPodWebhook(c *Component) bool {
	hasModel := c.Annotations[constants.StorageInitializerSourceUriInternalAnnotationKey] != ""
	multiModel := c.Annotations[constants.AgentShouldInjectAnnotationKey] != ""
	return hasModel || multiModel || traffic.HasAgent(c.Annotations)
}

// aboutGPUs is for a count that the parallel sizes have overruled.
func (w *warnings) aboutGPUs(written corev1.ResourceRequirements, c *Component, field string) {
	asked := utils.Union(written.Limits, written.Requests)
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		got := c.Pod.Containers[0].Resources.Limits[name]
		w.when(strings.Contains(string(name), "/") && !got.IsZero() && !got.Equal(asked[name]), field,
			"%s becomes %s, which follows from the parallel sizes and from requests", name, got.String())
	}
}

func (w *warnings) aboutFlags(r *Resolved, runtimeFlags sets.Set[string], args []string, field string) {
	for _, flag := range flags(args) {
		w.when(runtimeFlags.Has(flag), field, "%s is also set by %s; the server gets it twice, yours last", flag, r.Runtime)
	}
}

func flagsByContainer(containers []corev1.Container) map[string]sets.Set[string] {
	byName := map[string]sets.Set[string]{}
	for _, container := range slices.Backward(containers) { // The first of a name is the one that is used.
		byName[container.Name] = sets.New(flags(container.Args)...)
	}
	return byName
}

func flags(args []string) []string {
	var found []string
	seen := sets.New[string]()
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		name := strings.TrimLeft(flag, "-")
		isFlag := name != flag && name != "" && !strings.ContainsAny(name[:1], "0123456789.")
		if isFlag && !seen.Has(flag) {
			seen.Insert(flag)
			found = append(found, flag)
		}
	}
	return found
}
