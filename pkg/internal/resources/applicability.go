package resources

import (
	"github.com/kserve/kserve/pkg/constants"
	"knative.dev/serving/pkg/apis/autoscaling"
	"knative.dev/serving/pkg/apis/serving"

	"modelwright.dev/modelwright/pkg/internal/analysis"
	"modelwright.dev/modelwright/pkg/internal/sleep"
	"modelwright.dev/modelwright/pkg/spec"
)

// rule says where a field, an annotation, a label or a setting has an effect. Anywhere else it gets a warning.
type rule struct {
	key     key
	applies scope
	// instead names what to use where the key does not apply.
	instead string
}

const (
	knativeScaling = autoscaling.GroupName + "/"

	labelledLocal = "it is labelled " + constants.VisibilityLabel + "=" + constants.ClusterLocalVisibility

	// retiredVisibilityLabel is the name that Knative read before it moved the label to its networking group.
	retiredVisibilityLabel = serving.GroupName + "/visibility"

	useLabel       = "it is a label: put it in metadata.labels"
	useAnnotation  = "it is an annotation: put it in metadata.annotations"
	useReplicas    = "use minReplicas and maxReplicas"
	useScaleFields = "use scaleMetric and scaleTarget"
	useOwnScaler   = "use autoscaler class hpa or keda"
	useScrapePort  = "use prometheus.io/port on a service"
	useGatewayTLS  = "TLS is the gateway's: put the certificate there, and set urlScheme to https"
	useIstioTLS    = "Istio reads that Secret in its gateway's namespace: put it there, and set urlScheme to https"
	useRuntimeHPA  = "the runtime's pods are scaled by its own annotations, such as " + kservePrefix + "min-scale"
)

// applicability is the one table of what applies where. Of the rules for one key, the first that is not met gives the warning.
var applicability = []rule{
	// Keys in the wrong place. Most of these leave open what was meant to be private.
	{annotation(constants.NetworkVisibility, constants.VisibilityLabel), nowhere, useLabel},
	{label(constants.NetworkVisibility), onService | onGraph, "put it in metadata.labels"},
	{label(constants.VisibilityLabel).on(onComponents), inKnative, "put " + constants.NetworkVisibility + " in metadata.labels"},
	{label(retiredVisibilityLabel), nowhere, "use " + constants.VisibilityLabel + ", or in Standard mode " + constants.NetworkVisibility},
	{annotation(AuthKey).or(label(AuthKey)), onService | onGraph, "Modelwright has no authentication to give"},
	{label(ourAnnotations...), nowhere, useAnnotation},
	{label(constants.StopAnnotationKey, constants.DeploymentMode, constants.AutoscalerClass), nowhere, useAnnotation},
	{label(constants.DisableAutoUpdateAnnotationKey), nowhere, useAnnotation},

	// Scaling.
	{minReplicas.or(maxReplicas, scaleMetric, scaleTarget, autoScaling), inStandard | inKnative, useRuntimeHPA},
	{minReplicas, byHPA | byKEDA | byNone, "tell your own autoscaler"},
	{maxReplicas.or(scaleMetric, scaleTarget, autoScaling), byHPA | byKEDA, useOwnScaler},
	{autoScaling, inStandard, useScaleFields},
	{scaleMetricType, nowhere, "set the target's type in autoScaling.metrics"},
	{containerConcurrency.on(onPredictor | onCanary), inKnative, "use the server's own arguments"},
	{annotation(constants.AutoscalerClass), inStandard | inModelMesh, "use " + autoscaling.ClassAnnotationKey},
	{annotation(constants.AutoscalerMetrics, constants.TargetUtilizationPercentage), nowhere, useScaleFields},
	{annotation(kservePrefix+"min-scale", kservePrefix+"max-scale"), nowhere, useReplicas},
	{annotation(autoscaling.MinScaleAnnotation...), nowhere, "use minReplicas"},
	{annotation(autoscaling.MaxScaleAnnotationKey).on(onService | onComponents), nowhere, "use maxReplicas"},
	{annotation(autoscaling.MaxScaleAnnotation...), inKnative, "use maxReplicas"},
	{annotation(autoscaling.MetricAnnotationKey), inKnative, "use scaleMetric"},
	{annotation(autoscaling.TargetAnnotationKey), inKnative, "use scaleTarget"},
	{annotation(autoscaling.TargetUtilizationPercentageAnnotation...), inKnative, "use scaleTarget"},
	{annotation(autoscaling.InitialScaleAnnotation...), inKnative, "use minReplicas"},
	{annotation(autoscaling.ClassAnnotationKey), inKnative, "use " + constants.AutoscalerClass},
	{annotation(knativeScaling + "*").on(onGraph), inKnative, "use minReplicas, maxReplicas, scaleMetric and scaleTarget"},
	{annotation(knativeScaling + "*"), inKnative, "use autoScaling, with its metrics and behavior"},
	{annotation("autoscaling.keda.sh/*"), inStandard | byKEDA, "use autoscaler class keda in Standard mode"},

	// Sleep.
	{annotation(sleep.Annotations...), onService, "put it in metadata.annotations of an InferenceService"},
	{sleepAnnotations, inStandard, "minReplicas: 0 is enough in Knative mode"},
	{idleTimeout, byHPA | byNone, "it stays awake, unless the class is hpa or none"},

	// Rollouts and canaries.
	{canaries, inStandard, "use canaryTrafficPercent in Knative mode"},
	{canaryTrafficPercent.on(onCanary), nowhere, "use trafficPercent"},
	{canaryTrafficPercent, inKnative, "use spec.canary in Standard mode"},
	{modelName.on(onCanary), nowhere, "use the name of the canary's predictor"},
	{deploymentStrategy, inStandard, "use " + serving.RolloutDurationKey + " in Knative mode"},
	{annotation(serving.RolloutDurationAnnotation...), onService | onComponents | inKnative, "use a service's deploymentStrategy"},
	{annotation(serving.ProgressDeadlineAnnotationKey), inKnative, "use a startupProbe, which the progress deadline covers"},
	{annotation(constants.EnableRoutingTagAnnotationKey), onService | onComponents | inKnative, "use spec.canary of a service"},
	{annotation("serving.knative.dev/*", "queue.sidecar.serving.knative.dev/*", "networking.knative.dev/*"), inKnative, ""},
	{annotation(analysis.Annotations...), onService, "put it in metadata.annotations of an InferenceService"},
	{annotation(analysis.Annotations...), inStandard, "there is no analysis yet outside Standard mode"},

	// Routes.
	{timeout.on(onCanary), nowhere, "use spec.predictor.timeout"},
	{timeout.on(onComponents), inStandard | inKnative, ""},
	{timeout.on(onComponents), viaTimedHTTPRoute | viaKnative, "use Gateway API's timeouts, or your ingress controller's annotation"},
	{timeout.on(onGraph).when(withinRouterDefault), viaTimedHTTPRoute | viaKnative, "use routerTimeouts"},
	{annotation(HostAnnotation), onService | viaAnyIngress | viaHTTPRoute | viaVirtualService, ""},
	{annotation(TLSSecretAnnotation), onService | inStandard | viaAnyIngress, useGatewayTLS},
	{annotation(TLSSecretAnnotation), viaIngress, useIstioTLS},
	{annotation(ExposeAnnotation), onGraph, ""},
	{annotation(ExposeAnnotation).when(contradictsVisibility), inStandard, "a graph is public unless " + labelledLocal},
	{annotation(ExposeAnnotation).when(exposesStandardGraph), viaAnyIngress | viaHTTPRoute, ""},
	{annotation("nginx.ingress.kubernetes.io/*"), onService | onGraph | inStandard | viaIngress, "configure the gateway that serves it"},
	{annotation("cert-manager.io/*"), onService | inStandard | viaAnyIngress, useGatewayTLS},
	{pathTemplate, viaHTTPRoute | viaVirtualService | unpublished, "use Gateway API, or a VirtualService in Knative mode"},
	{additionalIngressDomains, viaHTTPRoute | viaVirtualService | unpublished, "use Gateway API, or a VirtualService in Knative mode"},
	{domainTemplate.when(inDefaultMode).when(public), inStandard, "use domain-template of Knative's config-network"},
	{enableGatewayAPI.when(inDefaultMode).when(public), inStandard, "use ingress-class of Knative's config-network"},
	{disableIngressCreation.when(inDefaultMode).when(public), inStandard, "it is public unless " + labelledLocal},

	// Pods.
	{logger.or(batcher), inStandard | inKnative, ""},
	{loggerStorage.or(loggerMarshaller, loggerBatchSize, loggerBatchInterval), onPredictor, "use that of spec.predictor.logger"},
	{batcher, onPredictor | onCanary | onTransformer, ""},
	{batcherTimeout, nowhere, "use maxLatency"},
	{loneExplainer, inStandard | inKnative, "it runs only beside a transformer"},
	{schemaPath, inModelMesh, ""},
	{annotation(kservePrefix+"schemaPath", kservePrefix+"secretKey"), onService | inModelMesh, "use the model's storage"},
	{annotation(kservePrefix + "servingRuntime"), onService | inModelMesh, "use spec.predictor.model.runtime"},
	{switchedOn(constants.EnableMetricAggregation, constants.SetPrometheusAnnotation), onService | onComponents | inKnative, useScrapePort},
	{annotation(constants.InferenceServiceGKEAcceleratorAnnotationKey), onService | onComponents, "use nodeSelector"},

	// What holds for a whole service or graph.
	{annotation(constants.StopAnnotationKey, constants.DeploymentMode), onService | onGraph, "put it in metadata.annotations"},
	{annotation(spec.PausedAnnotation, constants.DisableAutoUpdateAnnotationKey), onService | onGraph, "put it in metadata.annotations"},
}

// ignored applies the table to one part of a service or a graph.
func (w *warnings) ignored(p *part) {
	warned := map[string]bool{}
	for _, rule := range applicability {
		where, ignored := p.outside(rule.applies)
		if !ignored {
			continue
		}
		for _, name := range rule.key(p) {
			w.when(!warned[name], name, "%s", rule.warning(where))
			warned[name] = true
		}
	}
}

// warning says that the rule's key has no effect. where is empty if it has none anywhere.
func (r rule) warning(where string) string {
	text := "has no effect"
	if where != "" {
		text += " " + where
	}
	if r.instead != "" {
		text += "; " + r.instead
	}
	return text
}
