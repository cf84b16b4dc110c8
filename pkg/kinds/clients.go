package kinds

import (
	"errors"

	keda "github.com/kedacore/keda/v2/pkg/generated/clientset/versioned/typed/keda/v1alpha1"
	otelv1beta1 "github.com/open-telemetry/opentelemetry-operator/apis/v1beta1"
	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/client/versioned/typed/monitoring/v1"
	istionetworking "istio.io/client-go/pkg/clientset/versioned/typed/networking/v1beta1"
	istiotelemetry "istio.io/client-go/pkg/clientset/versioned/typed/telemetry/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	knative "knative.dev/serving/pkg/client/clientset/versioned/typed/serving/v1"
	gateway "sigs.k8s.io/gateway-api/pkg/client/clientset/versioned/typed/apis/v1"

	"modelwright.dev/modelwright/pkg/child"
)

// CollectorClient is the typed client that the OpenTelemetry operator does not publish.
type CollectorClient = child.Client[*otelv1beta1.OpenTelemetryCollector, *otelv1beta1.OpenTelemetryCollectorList]

// Clients reach every API that children belong to.
type Clients struct {
	Kube            kubernetes.Interface
	Metadata        metadata.Interface
	Dynamic         dynamic.Interface
	Knative         knative.ServicesGetter
	VirtualServices istionetworking.VirtualServicesGetter
	Telemetries     istiotelemetry.TelemetriesGetter
	Gateway         gateway.HTTPRoutesGetter
	KEDA            keda.ScaledObjectsGetter
	Monitoring      monitoring.ServiceMonitorsGetter
	Collectors      func(namespace string) CollectorClient
}

// NewClients makes no request, so it does not matter which of the APIs a cluster has.
func NewClients(cfg *rest.Config) (Clients, error) {
	var errs []error
	c := Clients{
		Kube:            connect(cfg, &errs, kubernetes.NewForConfig),
		Metadata:        connect(cfg, &errs, metadata.NewForConfig),
		Dynamic:         connect(cfg, &errs, dynamic.NewForConfig),
		Knative:         connect(cfg, &errs, knative.NewForConfig),
		VirtualServices: connect(cfg, &errs, istionetworking.NewForConfig),
		Telemetries:     connect(cfg, &errs, istiotelemetry.NewForConfig),
		Gateway:         connect(cfg, &errs, gateway.NewForConfig),
		KEDA:            connect(cfg, &errs, keda.NewForConfig),
		Monitoring:      connect(cfg, &errs, monitoring.NewForConfig),
		Collectors:      connect(cfg, &errs, newCollectors),
	}
	return c, errors.Join(errs...)
}

func connect[T any](cfg *rest.Config, errs *[]error, newClient func(*rest.Config) (T, error)) T {
	client, err := newClient(cfg)
	*errs = append(*errs, err)
	return client
}

func newCollectors(cfg *rest.Config) (func(string) CollectorClient, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.APIPath, cfg.GroupVersion = "/apis", &otelv1beta1.GroupVersion
	cfg.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(cfg)
	return func(namespace string) CollectorClient {
		return gentype.NewClientWithList("opentelemetrycollectors", client, runtime.NewParameterCodec(scheme), namespace,
			func() *otelv1beta1.OpenTelemetryCollector { return &otelv1beta1.OpenTelemetryCollector{} },
			func() *otelv1beta1.OpenTelemetryCollectorList { return &otelv1beta1.OpenTelemetryCollectorList{} })
	}, err
}
