package models

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/apis"
)

func parent(ready corev1.ConditionStatus) *v1beta1.InferenceService {
	isvc := &v1beta1.InferenceService{ObjectMeta: metav1.ObjectMeta{Name: "shelf"}}
	isvc.Spec.Predictor.Model = &v1beta1.ModelSpec{}
	isvc.Spec.Predictor.Model.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("10")}
	isvc.Status.Conditions = []apis.Condition{{Type: apis.ConditionReady, Status: ready}}
	return isvc
}

func model(name string, age int, memory string) *v1alpha1.TrainedModel {
	m := &v1alpha1.TrainedModel{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Unix(int64(1000-age), 0))}}
	m.Spec.Model.Memory = resource.MustParse(memory)
	return m
}

func names(text string) string {
	return strings.Join(slices.Sorted(maps.Keys(decode(text))), " ")
}

func TestAllot(t *testing.T) {
	labelled := model("young", 1, "6")
	labelled.Labels = map[string]string{constants.TrainedModelAllocated: "shelf"}
	type all = []*v1alpha1.TrainedModel
	for name, row := range map[string]struct {
		ready            corev1.ConditionStatus
		models           all
		present          string
		listed, noMemory string
	}{
		"oldest first, skipping what does not fit": {"True", all{model("c", 1, "4"), model("b", 2, "5"), model("z", 3, "6")}, "[]", "c z", "b"},
		"a listed model is not displaced":          {"True", all{model("old", 9, "6"), model("young", 1, "6")}, `[{"modelName":"young"}]`, "young", "old"},
		"nor is one whose list was lost":           {"False", all{model("old", 9, "6"), labelled}, "garbage", "young", "old"},
		"nothing joins an unready parent":          {"False", all{model("in", 1, "1"), model("out", 2, "1")}, `[{"modelName":"in"}]`, "in", ""},
		"an entry without a model goes":            {"True", nil, `[{"modelName":"gone"}]`, "", ""},
		"negative memory frees none":               {"True", all{model("cheat", 2, "-9"), model("big", 1, "11")}, "[]", "", "big cheat"},
	} {
		got := Allot(parent(row.ready), row.models, row.present)
		if names(got.JSON) != row.listed || strings.Join(sets.List(got.NoMemory), " ") != row.noMemory {
			t.Errorf("%s: listed %s, and found no memory for %v", name, got.JSON, sets.List(got.NoMemory))
		}
	}
}

func TestAFullListKeepsWhatItHas(t *testing.T) {
	var models []*v1alpha1.TrainedModel
	for i := range 12 {
		m := model(fmt.Sprintf("m%02d", i), -i, "0")
		m.Spec.Model.StorageURI = strings.Repeat("u", MaxListBytes/11)
		models = append(models, m)
	}
	first := Allot(parent("True"), models, "[]")
	if len(first.JSON) > MaxListBytes || strings.Join(sets.List(first.NoRoom), " ") != "m10 m11" {
		t.Fatalf("%d bytes, and no room for %v", len(first.JSON), sets.List(first.NoRoom))
	}
	models[0].Spec.Model.StorageURI = strings.Repeat("u", MaxListBytes/2)
	if second := Allot(parent("True"), models, first.JSON); second.JSON != first.JSON || !second.NoRoom.Has("m00") {
		t.Errorf("An entry that grew too large changed the list to %s", names(second.JSON))
	}
}

func FuzzList(f *testing.F) {
	f.Add(`s3://a"},{"modelName":"smuggled`, `[{"modelName":"m"}]`)
	f.Fuzz(func(t *testing.T, uri, present string) {
		m := model("m", 1, "1")
		m.Spec.Model.StorageURI = uri
		if got := Allot(parent("True"), []*v1alpha1.TrainedModel{m}, present); names(got.JSON) != "m" {
			t.Errorf("%q gives the list %s", uri, got.JSON)
		}
	})
}
