package integration

import (
	"strings"
	"testing"

	"modelwright.dev/modelwright/test/rig"
)

const (
	poolHPA        = "hpa/modelmesh-serving-pool"
	poolDeployment = "deploy/modelmesh-serving-pool"
	poolScaling    = class + `: hpa, serving.kserve.io/min-scale: "2", serving.kserve.io/max-scale: " 4", serving.kserve.io/targetUtilizationPercentage: "60%"`
	replicas       = "{.spec.replicas}"
)

var meshedModel = service("meshed", "serving.kserve.io/deploymentMode: ModelMesh", "predictor: {model: {modelFormat: {name: pool}}}")

func meshNamespace(t *testing.T) *rig.Namespace {
	n := setup(t)
	n.Patch("ns/"+n.Name, `{metadata: {labels: {modelmesh-enabled: "true"}}}`)
	return n
}

func TestARuntimeSleepsWithoutModels(t *testing.T) {
	n := meshNamespace(t)
	set(n, "scale-to-zero-grace-period", "1s")
	n.Create(deployment("modelmesh-serving-pool", 3), servingRuntime("pool", poolScaling, "multiModel: true"), meshedModel)
	n.Await(poolHPA, "{.spec.minReplicas} {.spec.maxReplicas} {.spec.metrics[0].resource.target.averageUtilization} {.metadata.ownerReferences[0].name}", "2 4 60 pool")
	n.Expect(poolDeployment, replicas, "3")

	n.Delete("isvc/meshed")
	n.AwaitGone(poolHPA)
	n.Await(poolDeployment, replicas, "0")
	since := n.Settle()
	restart(t)
	n.Settle()
	expectNone(t, "A restart over an idle runtime", rig.Writes(since()))

	n.Create(`{apiVersion: serving.kserve.io/v1alpha1, kind: Predictor, metadata: {name: old}, spec: {modelType: {name: other}, runtime: {name: pool}}}`)
	n.Await(poolDeployment, replicas, "2")
	n.AwaitExists(poolHPA)

	// A restart gives a running runtime its full grace.
	set(n, "scale-to-zero-grace-period", "1h")
	since = n.Settle()
	stopController()
	n.Delete("predictor/old")
	restart(t)
	n.Settle()
	expectNone(t, "A restart over a running runtime", rig.Writes(since()))
}

func TestARuntimesClassDecidesItsHPA(t *testing.T) {
	n := meshNamespace(t)
	n.Create(servingRuntime("pool", poolScaling+", note: copied", "multiModel: true"), meshedModel)
	n.Await(poolHPA, "{.metadata.annotations.note}", "copied")
	n.Patch(poolHPA, "{metadata: {annotations: {theirs: kept}}, spec: {maxReplicas: 9}}")
	n.Annotate("runtime/pool", "note", "")
	n.Await(poolHPA, "{.spec.maxReplicas} {.metadata.annotations.theirs} {.metadata.annotations.note}", "4 kept ")

	version := n.Field(poolHPA, "{.metadata.resourceVersion}")
	for _, bad := range [][2]string{{"serving.kserve.io/max-scale", "many"}, {class, "keda"}} {
		n.Annotate("runtime/pool", bad[0], bad[1])
		n.AwaitWarning("pool", "^InvalidAutoscaling: "+bad[0]+`: "`+bad[1]+`" is not accepted`)
	}
	n.Annotate("runtime/pool", class, "external")
	n.Settle()
	n.Expect(poolHPA, "{.metadata.resourceVersion}", version)
	n.Annotate("runtime/pool", class, "")
	n.AwaitGone(poolHPA)

	n.Create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: modelmesh-serving-pool},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: modelmesh-serving-pool}}}`)
	n.Annotate("runtime/pool", "serving.kserve.io/max-scale", "4")
	for _, value := range []string{"external", "none", "hpa"} {
		n.Annotate("runtime/pool", class, value)
		n.Settle()
		n.Expect(poolHPA, "{.spec.maxReplicas}{.metadata.ownerReferences}", "9")
	}
	n.AwaitWarning("pool", "^NotOwned")
}

func TestAClusterRuntimeHasAnHPAInEachEnabledNamespace(t *testing.T) {
	n, plain := meshNamespace(t), setup(t)
	t.Cleanup(func() { n.Delete("clusterruntime/pool") })
	n.Create(strings.Replace(servingRuntime("pool", poolScaling, "multiModel: true"), "ServingRuntime", "ClusterServingRuntime", 1), meshedModel)
	plain.Create(meshedModel)
	const owner = "{.metadata.ownerReferences[*].kind} {.spec.maxReplicas}"
	n.Await(poolHPA, owner, "ClusterServingRuntime 4")
	plain.Expect(poolHPA, "exists", rig.Absent)

	n.Create(servingRuntime("pool", class+": hpa", "multiModel: true"))
	n.Await(poolHPA, owner, "ServingRuntime 1")

	set(n, "enable-runtime-hpa", "false")
	n.Settle()
	n.Patch("runtime/pool", "{spec: {disabled: true}}")
	n.Settle()
	n.Expect(poolHPA, "exists", "exists")
	set(n, "enable-runtime-hpa", "true")
	n.AwaitGone(poolHPA)
}
