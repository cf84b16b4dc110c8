// Package parity compares Modelwright with the real KServe manager, and hands a cluster from one to the other.
package parity

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"modelwright.dev/modelwright/test/cluster"
	"modelwright.dev/modelwright/test/rig"
)

const modeAnnotation = "serving.kserve.io/deploymentMode"

var modes = []string{"Standard", "Knative"}

// profiles are the settings, over those of KServe's release, under which everything is compared.
var profiles = map[string]map[string]string{
	"Ingress": {
		"deploy": `{"defaultDeploymentMode": "Standard"}`,
	},
	"GatewayAPI": {
		"deploy": `{"defaultDeploymentMode": "Standard", "deploymentRolloutStrategy": {"defaultRollout": {"maxSurge": "50%", "maxUnavailable": "0%"}}}`,
		"ingress": `{"enableGatewayApi": true, "kserveIngressGateway": "kserve/gateway", "ingressGateway": "knative-serving/public",
			"localGateway": "knative-serving/local", "localGatewayService": "local.istio-system.svc.cluster.local", "urlScheme": "https",
			"ingressDomain": "example.com", "additionalIngressDomains": ["example.org"], "pathTemplate": "/serving/{{.Namespace}}/{{.Name}}",
			"domainTemplate": "{{.Name}}.{{.Namespace}}.{{.IngressDomain}}"}`,
		"service": `{"serviceClusterIPNone": true}`,
		"storageInitializer": `{"image": "initializer:1", "cpuRequest": "100m", "cpuLimit": "1", "memoryRequest": "100Mi", "memoryLimit": "1Gi",
			"enableModelcar": true, "caBundleConfigMapName": "certificates"}`,
	},
}

// world is a cluster under one controller.
type world struct {
	*rig.Namespace // All namespaces.
	user           string
	// refused holds the answer to each service that was not let in.
	refused map[string]error
}

func newWorld(t *testing.T, user, settingsNamespace string, settings map[string]string) *world {
	c := rig.Start(t, cluster.OptionalCRDs...)
	if user == cluster.KServe {
		rig.Must(t, c.InstallKServe(t.Context(), settings))
	} else {
		cm, err := cluster.ReleasedSettings(settingsNamespace, settings)
		rig.Must(t, errors.Join(err, c.Create(t.Context(), cm)))
	}
	rig.In(t, c, settingsNamespace).Create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: certificates}, data: {cabundle.crt: certificates}}`)
	rig.Named(t, c, "knative-serving").Create(
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: config-autoscaler}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: config-domain}, data: {example.com: ""}}`)
	c.StandIn(t.Context(), "")
	return &world{Namespace: rig.In(t, c, ""), user: user, refused: map[string]error{}}
}

func (w *world) in(namespace string) *rig.Namespace {
	return rig.In(w.T, w.Cluster, namespace)
}

// populate applies each of KServe's samples in a namespace of its own, and our cases beside their fixtures, in both modes.
func (w *world) populate() {
	samples, err := cluster.Samples()
	rig.Must(w.T, err)
	cases, err := cluster.Read("testdata/cases.yaml")
	rig.Must(w.T, err)
	fixtures, err := os.ReadFile("testdata/fixtures.yaml")
	rig.Must(w.T, err)

	for _, mode := range modes {
		for i, source := range slices.Sorted(maps.Keys(samples)) {
			w.apply(rig.Named(w.T, w.Cluster, fmt.Sprintf("%.1s%d", strings.ToLower(mode), i)), samples[source], mode)
		}
		n := rig.Named(w.T, w.Cluster, strings.ToLower(mode))
		n.Create(string(fixtures))
		for _, isvc := range cases {
			if own := isvc.GetAnnotations()[modeAnnotation]; own == "" || own == mode || own == "ModelMesh" && mode == "Knative" {
				w.apply(n, isvc, mode)
			}
		}
	}
	w.in("knative").Patch("isvc/meshed/status", `{status: {modelStatus: {transitionStatus: UpToDate},
  components: {predictor: {url: "grpc://modelmesh-serving.knative:8033"}}, conditions: [{type: PredictorReady, status: "True"}]}}`)

	// A Knative canary in flight: a second revision at a tenth of the traffic.
	n := w.in("knative")
	rig.Within(w.T, 10*time.Minute, func() error {
		if n.Field("isvc/rollout", "{.status.components.predictor.latestRolledoutRevision}") == "" {
			return errors.New("the first revision has not been rolled out")
		}
		return nil
	})
	n.Patch("isvc/rollout", `{spec: {predictor: {canaryTrafficPercent: 10, model: {storageUri: "s3://models/b"}}}}`)
}

func (w *world) apply(n *rig.Namespace, isvc *cluster.Object, mode string) {
	isvc = isvc.DeepCopy()
	isvc.SetNamespace(n.Name)
	if isvc.GetAnnotations()[modeAnnotation] != "ModelMesh" {
		rig.Must(w.T, unstructured.SetNestedField(isvc.Object, mode, "metadata", "annotations", modeAnnotation))
	}
	if err := w.Cluster.Create(w.T.Context(), isvc); err != nil {
		w.refused[n.Name+"/isvc/"+isvc.GetName()] = err
	}
}

// settle waits for a pause in a controller's requests.
func (w *world) settle(user string) {
	ctx, cancel := context.WithTimeout(w.T.Context(), 10*time.Minute)
	defer cancel()
	var ignored []string
	if user == cluster.KServe {
		ignored = []string{"configmaps"} // It polls for ever for a ModelMesh predictor, and reads its settings each time.
	}
	rig.Must(w.T, w.Cluster.AwaitSilence(ctx, user, 5*time.Second, ignored...))
}

// children returns what the controller made for services.
func (w *world) children() rig.Snapshot {
	children := w.Snapshot(cluster.ChildKinds...)
	maps.DeleteFunc(children, func(_ string, obj *cluster.Object) bool {
		return slices.Contains([]string{"default", "kube-system", "knative-serving", cluster.KServeNamespace, cluster.SystemNamespace}, obj.GetNamespace())
	})
	return children
}

// keepWorkers stops KServe from deleting the multi-node objects that it has just made, which it does on every pass.
const keepWorkers = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep-workers}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [DELETE], resources: [deployments]}]
  validations: [{expression: "!oldObject.metadata.name.endsWith('-worker')"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep-workers}
spec: {policyName: keep-workers, validationActions: [Deny]}
`
