//go:build e2e

package e2e

import "testing"

func TestCase4Autoscaling(t *testing.T) {
	t.Run("service", func(t *testing.T) {
		t.Parallel()
		ns := newNamespace(t, "hpa")
		ns.apply("autoscaled.yaml")
		scaleUpUnderLoad(ns, ns.awaitReady("iris").Status.URL.Host, "iris-predictor")
	})

	t.Run("runtime", func(t *testing.T) {
		t.Parallel()
		const name = "modelmesh-serving-mesh"
		ns := newNamespace(t, "mesh")
		ns.kubectl("label", "namespace", ns.name, "modelmesh-enabled=true")
		ns.apply("mesh-model.yaml")
		ns.apply("mesh-runtime.yaml")
		scaleUpUnderLoad(ns, ns.name+".example.com", name)

		ns.kubectl("delete", "isvc/iris", "--timeout", patience.String())
		ns.awaitField("deployment/"+name, "{.spec.replicas}", "0")
		ns.awaitGone("hpa/" + name)

		ns.apply("mesh-model.yaml")
		ns.awaitField("deployment/"+name, "{.status.readyReplicas}", "1")
		ns.awaitField("hpa/"+name, "{.spec.maxReplicas}", "2")
	})
}

// scaleUpUnderLoad shows that the HPA takes the Deployment of the same name from one pod to two.
func scaleUpUnderLoad(ns namespace, host, name string) {
	ns.t.Helper()
	ns.awaitField("hpa/"+name, "{.spec.scaleTargetRef.name}", name)
	ns.awaitField("deployment/"+name, "{.status.readyReplicas}", "1")
	stop := keepSending(ns.t, func() error {
		_, err := post(host, "/burn", "")
		return err
	})
	defer stop()
	ns.awaitField("hpa/"+name, "{.status.desiredReplicas}", "2")
	ns.awaitField("deployment/"+name, "{.status.readyReplicas}", "2")
}
