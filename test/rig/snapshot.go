package rig

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"modelwright.dev/modelwright/test/cluster"
)

// Snapshot holds objects by "namespace/kind/name".
type Snapshot map[string]*cluster.Object

// Snapshot lists the given kinds.
func (n *Namespace) Snapshot(kinds ...string) Snapshot {
	n.T.Helper()
	snapshot := Snapshot{}
	for _, kind := range kinds {
		for _, obj := range n.List(kind) {
			snapshot[obj.GetNamespace()+"/"+kind+"/"+obj.GetName()] = &obj
		}
	}
	return snapshot
}

// Difference is one field in which two objects differ. A side that lacks it is nil.
type Difference struct {
	Object, Path string
	Left, Right  any
}

func (d Difference) String() string {
	return fmt.Sprintf("%s %s: %.300s | %.300s", d.Object, d.Path, fmt.Sprint(d.Left), fmt.Sprint(d.Right))
}

// Compare lists where two snapshots differ in what view shows of their objects.
func Compare(left, right Snapshot, view func(*cluster.Object) map[string]any) []Difference {
	var differences []Difference
	for _, key := range keysOfBoth(left, right) {
		sides := []any{nil, nil}
		for i, obj := range []*cluster.Object{left[key], right[key]} {
			if obj != nil {
				sides[i] = view(obj.DeepCopy())
			}
		}
		differences = append(differences, compare(key, "", sides[0], sides[1])...)
	}
	return differences
}

// Content is the view of a child that two runs should agree on: all but its identity, its status and its addresses.
func Content(obj *cluster.Object) map[string]any {
	view := map[string]any{"spec": obj.Object["spec"], "data": obj.Object["data"], "labels": anyMap(obj.GetLabels()), "annotations": anyMap(obj.GetAnnotations())}
	if spec, ok := view["spec"].(map[string]any); ok && spec["clusterIP"] != "None" {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	}
	for _, owner := range obj.GetOwnerReferences() {
		view["owner"] = owner.Kind + "/" + owner.Name
	}
	return view
}

func anyMap(from map[string]string) map[string]any {
	to := map[string]any{}
	for key, value := range from {
		to[key] = value
	}
	return to
}

func compare(object, path string, left, right any) []Difference {
	var differences []Difference
	leftMap, leftIsMap := left.(map[string]any)
	rightMap, rightIsMap := right.(map[string]any)
	leftList, _ := left.([]any)
	rightList, _ := right.([]any)
	switch {
	case reflect.DeepEqual(left, right):
	case leftIsMap && rightIsMap:
		for _, key := range keysOfBoth(leftMap, rightMap) {
			differences = append(differences, compare(object, path+"."+key, leftMap[key], rightMap[key])...)
		}
	case len(leftList) > 0 && len(leftList) == len(rightList):
		for i := range leftList {
			differences = append(differences, compare(object, fmt.Sprintf("%s[%d]", path, i), leftList[i], rightList[i])...)
		}
	default:
		differences = []Difference{{object, path, left, right}}
	}
	return differences
}

func keysOfBoth[M ~map[string]V, V any](a, b M) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
