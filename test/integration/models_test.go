package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"modelwright.dev/modelwright/test/rig"
)

func awaitListed(n *rig.Namespace, parent string, want ...string) {
	n.T.Helper()
	rig.Eventually(n.T, func() error {
		list := n.Field("cm/modelconfig-"+parent+"-0", modelList)
		var got []string
		for _, match := range regexp.MustCompile(`"modelName":"([^"]+)"`).FindAllStringSubmatch(list, -1) {
			got = append(got, match[1])
		}
		if list == rig.Absent || strings.Join(got, " ") != strings.Join(want, " ") {
			return fmt.Errorf("%s lists %s, want %v", parent, list, want)
		}
		return nil
	})
}

func TestModelsShareTheirParentsMemory(t *testing.T) {
	n := setup(t)
	n.Create(trainedModel("first", "shelf", "600Mi"), trainedModel("misplaced", "single", "1Mi"))
	n.Await("model/first", ready, `~^False InferenceServiceNotReady: .*no InferenceService "shelf"`)

	stopStandIn := n.StandIn()
	n.Create(service("shelf", "", multiModel), service("single", "", predictor()))
	n.AwaitReady("model/first")
	n.Create(trainedModel("big", "shelf", "600Mi"), trainedModel("small", "shelf", "100Mi"))
	n.Await("model/big", ready, "~^False MemoryResourceNotAvailable: spec.model.memory: 600Mi .* 1Gi")
	n.Await("model/misplaced", ready, "~^False IsNotMMSPredictor")
	awaitListed(n, "shelf", "first", "small")

	n.Delete("model/first")
	n.AwaitGone("model/first")
	awaitListed(n, "shelf", "big", "small")
	n.AwaitReady("model/big")

	// While the parent is unready nothing joins, and nothing is lost, not even with the ConfigMap.
	stopStandIn()
	n.Patch("deploy/shelf-predictor/status", `{status: {conditions: [{type: Available, status: "False"}]}}`)
	n.Await("model/big", ready, "~^False InferenceServiceNotReady")
	n.Create(trainedModel("waiting", "shelf", "1Mi"))
	n.Delete("cm/modelconfig-shelf-0")
	n.Settle()
	awaitListed(n, "shelf", "big", "small")
}

func TestAModelMovesAndGoesWithItsParent(t *testing.T) {
	n := setup(t)
	n.StandIn()
	n.Create(service("a", "", multiModel), service("b", "", multiModel), trainedModel("churn", "a", "1Mi"))
	awaitListed(n, "a", "churn")
	n.Patch("model/churn", "{spec: {inferenceService: b}}")
	awaitListed(n, "a")
	awaitListed(n, "b", "churn")
	n.Await("model/churn", "{.metadata.labels}", `{"inferenceservice":"b","serving.kserve.io/trainedmodel-allocated":"b"}`)

	n.Delete("isvc/a")
	n.AwaitGone("isvc/a")
	n.AwaitReady("model/churn")
	n.Delete("isvc/b")
	n.AwaitGone("isvc/b", "model/churn")
}

func TestConcurrentModelsAreAllListed(t *testing.T) {
	n := setup(t)
	n.StandIn()
	n.Create(service("shelf", "", multiModel))
	var group errgroup.Group
	var names []string
	for i := range 60 {
		name := fmt.Sprintf("m%02d", i)
		names = append(names, name)
		group.Go(func() error { return n.Try(trainedModel(name, "shelf", "1Mi")) })
	}
	rig.Must(t, group.Wait())
	awaitListed(n, "shelf", names...)
}
