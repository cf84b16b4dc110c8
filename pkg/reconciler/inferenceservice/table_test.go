package inferenceservice

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"google.golang.org/protobuf/testing/protocmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgotesting "k8s.io/client-go/testing"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/apis"
	rtesting "knative.dev/pkg/reconciler/testing"

	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/kinds"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/resources"
	"modelwright.dev/modelwright/pkg/reconciler/namespace"
	. "modelwright.dev/modelwright/pkg/reconciler/testing"
)

const key = "ns/a"

type isvc = v1beta1.InferenceService

func service(edits ...func(*isvc)) *isvc {
	return Edited([]runtime.Object{Parse[isvc](`{metadata: {name: a, generation: 1, finalizers: [inferenceservice.finalizers]}, spec: {
  predictor: {containers: [{name: kserve-container, image: "server:1"}]}, transformer: {containers: [{name: main, image: "transformer:1"}]}}}`)}, "a", edits...)
}

func planOf(t *testing.T, s *isvc) *resources.Plan {
	plan, err := resources.Resolve(t.Context(), s, config.Default(), resources.Sources{})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// childrenOf lists what a first pass makes, in order. The builders' own tests check the content.
func childrenOf(plan *resources.Plan) []runtime.Object {
	var objects []runtime.Object
	for _, c := range plan.Components {
		for _, obj := range append(plan.Workloads(c), plan.Support(c)...) {
			objects = append(objects, obj)
		}
	}
	return append(objects, resources.MakeMetricsService(plan))
}

// saved is a status update, as far as rows compare it: its conditions, each "Type=Status/Reason", by type.
func saved(conditions ...string) []clientgotesting.UpdateActionImpl {
	s := service()
	for text := range strings.FieldsSeq(strings.Join(conditions, " ")) {
		t, rest, _ := strings.Cut(text, "=")
		status, reason, _ := strings.Cut(rest, "/")
		s.Status.Conditions = append(s.Status.Conditions, apis.Condition{Type: apis.ConditionType(t), Status: corev1.ConditionStatus(status), Reason: reason})
	}
	return Updates(s)
}

var byConditions = cmp.Transformer("conditions", func(s *isvc) map[apis.ConditionType]string {
	conditions := map[apis.ConditionType]string{}
	for _, c := range s.Status.Conditions {
		conditions[c.Type] = fmt.Sprint(c.Status, "/", c.Reason)
	}
	return conditions
})

const (
	running   = "Stopped=False MetricsReady=True"
	unrouted  = "IngressReady=Unknown/WaitingForComponent"
	deploying = running + " " + unrouted + " PredictorReady=Unknown/Deploying TransformerReady=Unknown/Deploying Ready=Unknown/Deploying"
)

func TestReconcile(t *testing.T) {
	plan := planOf(t, service())
	children := childrenOf(plan)
	steady := Settle(t, NewController, key, service())
	edited := func(edits ...func(*isvc)) *isvc { return Edited(steady, "a", edits...) }
	available := func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}}
	}
	deleted := func(s *isvc) { s.DeletionTimestamp = ptr.To(metav1.Now()) }
	knative := func(s *isvc) { s.Annotations = map[string]string{"serving.kserve.io/deploymentMode": "Knative"} }
	multiModel := func(s *isvc) {
		s.Spec.Transformer = nil
		s.Spec.Predictor.Containers[0].Env = []corev1.EnvVar{{Name: "MULTI_MODEL_SERVER", Value: "true"}}
	}
	knativeChildren := childrenOf(planOf(t, service(knative)))
	foreign := func(s *corev1.Service) { s.OwnerReferences[0].UID = "an earlier service of this name" }
	refusing := func(err error) []clientgotesting.ReactionFunc {
		return []clientgotesting.ReactionFunc{func(action clientgotesting.Action) (bool, runtime.Object, error) {
			return action.Matches("create", "horizontalpodautoscalers"), nil, err
		}}
	}
	hpa := Edited[*autoscalingv2.HorizontalPodAutoscaler](steady, "a-transformer")

	table := rtesting.TableTest{{
		Name:              "creation",
		Objects:           []runtime.Object{service(func(s *isvc) { s.Finalizers = nil })},
		WantPatches:       Patches("a", `{"metadata":{"finalizers":["inferenceservice.finalizers"],"resourceVersion":""}}`),
		WantCreates:       children,
		WantStatusUpdates: saved(deploying),
	}, {
		Name:    "a steady state writes nothing",
		Objects: steady,
	}, {
		Name:    "a service that is gone",
		Objects: Without(steady, service()),
	}, {
		Name:              "the optional kinds",
		Objects:           With(steady, CRD(kinds.TelemetryCRD), CRD(kinds.ServiceMonitorCRD)),
		WantCreates:       []runtime.Object{namespace.MakeTelemetry("ns"), resources.MakeServiceMonitor(plan)},
		WantStatusUpdates: saved(deploying, "TelemetryReady=True"),
	}, {
		Name:              "available Deployments are routed",
		Objects:           With(steady, Edited(steady, "a-predictor", available), Edited(steady, "a-transformer", available)),
		WantCreates:       []runtime.Object{resources.MakeIngress(plan, "a-ns.example.com")},
		WantStatusUpdates: saved(running, "IngressReady=True PredictorReady=True TransformerReady=True Ready=True"),
		WantEvents:        []string{"Normal InferenceServiceReady InferenceService a is Ready"},
	}, {
		Name:              "the transformer holds up Ready",
		Objects:           With(steady, Edited(steady, "a-predictor", available)),
		WantStatusUpdates: saved(deploying, "PredictorReady=True"),
	}, {
		Name: "drift is put back, and others' fields stay",
		Objects: With(steady, Edited(steady, "a-predictor", func(d *appsv1.Deployment) {
			d.Labels["theirs"], d.Spec.Replicas, d.Spec.Template.Spec.Hostname = "kept", ptr.To[int32](4), "drifted"
		})),
		WantUpdates: Updates(Edited(steady, "a-predictor", func(d *appsv1.Deployment) { d.Labels["theirs"], d.Spec.Replicas = "kept", ptr.To[int32](4) })),
	}, {
		Name:        "drift of the metrics Service",
		Objects:     With(steady, Edited(steady, "a-metrics", func(s *corev1.Service) { s.Spec.Ports = nil })),
		WantUpdates: Updates(resources.MakeMetricsService(plan)),
	}, {
		Name:              "a foreign owner",
		Objects:           With(steady, Edited(steady, "a-transformer", foreign)),
		WantStatusUpdates: saved(deploying, "TransformerReady=False/NotOwned Ready=False/NotOwned"),
	}, {
		Name:              "a foreign metrics Service does not block Ready",
		Objects:           With(steady, Edited(steady, "a-metrics", foreign)),
		WantStatusUpdates: saved(deploying, "MetricsReady=False/NotOwned"),
	}, {
		Name:              "a failed write is retried",
		Objects:           Without(steady, hpa),
		WithReactors:      refusing(errors.New("no answer")),
		WantErr:           true,
		WantCreates:       []runtime.Object{hpa},
		WantStatusUpdates: saved(deploying, "TransformerReady=Unknown/Retrying"),
		WantEvents:        []string{"Warning InternalError HorizontalPodAutoscaler.autoscaling/a-transformer: no answer"},
	}, {
		Name:              "a refused write is told in the status alone",
		Objects:           Without(steady, hpa),
		WithReactors:      refusing(apierrors.NewForbidden(autoscalingv2.Resource("horizontalpodautoscalers"), "", errors.New("quota"))),
		WantCreates:       []runtime.Object{hpa},
		WantStatusUpdates: saved(deploying, "TransformerReady=False/ChildRefused Ready=False/ChildRefused"),
	}, {
		Name:              "a removed transformer is pruned",
		Objects:           With(steady, edited(func(s *isvc) { s.Spec.Transformer = nil })),
		WantDeletes:       Deletes("ns", "deployments/a-transformer", "services/a-transformer", "horizontalpodautoscalers/a-transformer"),
		WantStatusUpdates: saved(running, unrouted, "PredictorReady=Unknown/Deploying Ready=Unknown/Deploying"),
	}, {
		Name: "an unusable spec prunes nothing",
		Objects: With(steady, edited(func(s *isvc) {
			s.Spec.Transformer, s.Spec.Predictor.Containers, s.Spec.Predictor.Model = nil, nil, &v1beta1.ModelSpec{Runtime: ptr.To("absent")}
			s.Spec.Predictor.Model.StorageURI = ptr.To("s3://a")
		})),
		WantStatusUpdates: saved(running, unrouted, "PredictorReady=False/RuntimeNotRecognized Ready=False/RuntimeNotRecognized"),
	}, {
		Name:    "a panic becomes a condition",
		Objects: With(steady, edited(func(s *isvc) { s.Spec.Predictor.Containers[0].Image = "server:2" })),
		WithReactors: []clientgotesting.ReactionFunc{func(action clientgotesting.Action) (bool, runtime.Object, error) {
			if action.Matches("update", "deployments") {
				panic("boom")
			}
			return false, nil, nil
		}},
		WantUpdates:       Updates(Edited(steady, "a-predictor", func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "server:2" })),
		WantStatusUpdates: saved(deploying, "PredictorReady=False/InternalError Ready=False/InternalError"),
	}, {
		Name:              "Knative mode",
		Objects:           []runtime.Object{service(knative), CRD(kinds.KnativeServiceCRD)},
		WantCreates:       []runtime.Object{knativeChildren[2], knativeChildren[0], knativeChildren[1]},
		WantStatusUpdates: saved(deploying, "RoutesReady=Unknown/* LatestDeploymentReady=Unknown/*"),
	}, {
		Name:              "a multi-model predictor gets its empty list first",
		Objects:           []runtime.Object{service(multiModel)},
		WantCreates:       append([]runtime.Object{resources.MakeModelConfig(service(), "[]")}, childrenOf(planOf(t, service(multiModel)))...),
		WantStatusUpdates: saved(running, unrouted, "PredictorReady=Unknown/Deploying Ready=Unknown/Deploying"),
	}, {
		Name: "ModelMesh's own service is left alone",
		Objects: []runtime.Object{service(func(s *isvc) {
			s.Finalizers, s.Spec.Transformer, s.Annotations = nil, nil, map[string]string{"serving.kserve.io/deploymentMode": "ModelMesh"}
		})},
	}, {
		Name: "deletion takes the models and the namespace's Telemetry",
		Objects: With(steady, edited(deleted, func(s *isvc) { s.Finalizers = []string{odhFinalizer, finalizer, "theirs"} }), CRD(kinds.TelemetryCRD), namespace.MakeTelemetry("ns"),
			Parse[v1alpha1.TrainedModel](`{metadata: {name: mine}, spec: {inferenceService: a}}`),
			Parse[v1alpha1.TrainedModel](`{metadata: {name: moved, labels: {inferenceservice: a}}, spec: {inferenceService: b}}`)),
		WantDeletes: Deletes("ns", "trainedmodels/mine", "telemetries/enable-prometheus-metrics"),
		WantPatches: Patches("a", `{"metadata":{"finalizers":["inferenceservice.finalizers","theirs"],"resourceVersion":""}}`,
			`{"metadata":{"finalizers":["theirs"],"resourceVersion":""}}`),
	}}
	for i := range table {
		table[i].Key, table[i].CmpOpts = key, []cmp.Option{byConditions, protocmp.Transform(), anyReason}
	}
	table.Test(t, MakeFactory(NewController))
}

// anyReason lets "*" stand for a reason that has spaces in it.
var anyReason = cmp.FilterValues(func(a, b string) bool { return strings.HasSuffix(a, "/*") || strings.HasSuffix(b, "/*") },
	cmp.Comparer(func(a, b string) bool { return strings.Split(a, "/")[0] == strings.Split(b, "/")[0] }))

// What this release stores must be read whole by every later one: the same records have to mean "nothing to do".
func TestStoredRecordsStayValid(t *testing.T) {
	s := service(func(s *isvc) { s.Spec.Transformer = nil })
	got := Edited[*isvc](Settle(t, NewController, key, s), "a").Status.Annotations[recordsAnnotation]
	const stored = `{"Deployment.apps/a-predictor":{"want":"C0Z302WlC6DR","live":"C0Z302WlC6DR","labels":["app","component","serving.kserve.io/inferenceservice"],"template":"PjDfwlDmOcMy","basis":"HU-xcztFagSF"},` +
		`"HorizontalPodAutoscaler.autoscaling/a-predictor":{"want":"HVhDK3rbJoY0","live":"HVhDK3rbJoY0","labels":["app","component","serving.kserve.io/inferenceservice"]},` +
		`"Service/a-metrics":{"want":"hsxFbC0LaPAq","live":"hsxFbC0LaPAq","labels":["name"]},` +
		`"Service/a-predictor":{"want":"4z4LK88wtzf6","live":"4z4LK88wtzf6","labels":["app","component","serving.kserve.io/inferenceservice"]}}`
	if got != stored {
		t.Errorf("The records of an unchanged service changed; an upgrade needs a migration.\n got: %s\nwant: %s", got, stored)
	}
}
