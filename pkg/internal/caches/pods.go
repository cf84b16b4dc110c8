package caches

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/kserve/kserve/pkg/constants"
	"github.com/kserve/kserve/pkg/utils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/internal/sleep"
	"modelwright.dev/modelwright/pkg/internal/traffic"
	"modelwright.dev/modelwright/pkg/internal/workload"
)

// Pods holds, of the pods of one kind of parent, what it takes to say why one is not ready, and what it still needs.
type Pods struct {
	informer cache.SharedIndexInformer
}

// NewPods caches the pods that have a label, whose value names their parent. It must be called before the caches start.
func NewPods(cluster *Cluster, label string) *Pods {
	client := cluster.Clients.CachedPods
	if client == nil {
		client = cluster.Clients.Kube.CoreV1()
	}
	source := informer.SourceOf(&corev1.Pod{}, client.Pods)
	source.LabelSelector = label
	// A paged list makes the server read every pod from etcd, which routers are too few to be worth.
	source.Paged = label != constants.InferenceGraphLabel
	source.Transform = func(obj any) (any, error) {
		if pod, whole := obj.(*corev1.Pod); whole {
			return packPod(TrimPod(pod), pod.Labels[label])
		}
		return obj, nil // The items of a paged list are packed as each page arrives.
	}
	pods := source.Informer(metav1.NamespaceAll, cache.Indexers{
		cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
		byParent: func(obj any) ([]string, error) {
			pod := obj.(*packedPod)
			return []string{pod.Namespace + "/" + pod.parent}, nil
		},
	})
	cluster.Registry.Register("", func() cache.SharedIndexInformer { return pods })
	return &Pods{pods}
}

// Of returns a parent's pods.
func (c *Pods) Of(parent metav1.Object) []*corev1.Pod {
	return c.indexed(byParent, parent.GetNamespace()+"/"+parent.GetName())
}

func (c *Pods) indexed(index, value string) (pods []*corev1.Pod) {
	for _, pod := range informer.Indexed[*packedPod](c.informer.GetIndexer(), index, value) {
		pods = append(pods, pod.unpack())
	}
	return pods
}

// OnChange calls wake with a pod's parent, for each change that a reconcile would notice.
func (c *Pods) OnChange(wake func(parent types.NamespacedName)) {
	informer.OnChange(c.informer, func(before, after *packedPod) {
		if before == nil || after == nil || before.differsFrom(after) {
			pod := cmp.Or(after, before)
			wake(types.NamespacedName{Namespace: pod.Namespace, Name: pod.parent})
		}
	})
}

// packedPod is a trimmed pod in its wire form, at a third of the memory.
type packedPod struct {
	metav1.PartialObjectMetadata
	parent string
	data   []byte
}

func packPod(trimmed *corev1.Pod, parent string) (packed *packedPod, err error) {
	packed = &packedPod{parent: parent}
	packed.Namespace = trimmed.Namespace
	packed.Name = trimmed.Name
	packed.ResourceVersion = trimmed.ResourceVersion
	trimmed.ResourceVersion = "" // Without the version, most updates leave the data as it was and need no decoding.
	packed.data, err = trimmed.Marshal()
	return packed, err
}

func (p *packedPod) unpack() *corev1.Pod {
	pod := &corev1.Pod{}
	informer.Must(pod.Unmarshal(p.data))
	return pod
}

// differsFrom reports whether a reconcile would notice the difference between two versions of a pod.
func (p *packedPod) differsFrom(other *packedPod) bool {
	return !bytes.Equal(p.data, other.data) && !readsTheSame(p.unpack(), other.unpack())
}

// readsTheSame reports whether two trimmed pods mean the same to a reconcile. That holds through a crash loop,
// and through all that happens to a pod that stays ready.
func readsTheSame(a, b *corev1.Pod) bool {
	sameMetadata := a.UID == b.UID && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
	sameLifecycle := (a.DeletionTimestamp == nil) == (b.DeletionTimestamp == nil) && a.Status.Phase == b.Status.Phase
	sameEndpoint := a.Status.PodIP == b.Status.PodIP && workload.PodReady(a) == workload.PodReady(b)
	if !sameMetadata || !sameLifecycle || !sameEndpoint {
		return false
	}
	return ptr.Equal(workload.Diagnose(a), workload.Diagnose(b))
}

// cachedLabels tie a pod to its parent and its workload.
var cachedLabels = []string{
	constants.InferenceServicePodLabelKey, constants.InferenceGraphLabel, constants.RawDeploymentAppLabel, constants.RevisionLabel,
}

// TrimPod returns what is cached of a pod. It can read only what decoding.PodClient decodes.
func TrimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
		CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
		Labels: utils.Filter(pod.Labels, func(key string) bool { return slices.Contains(cachedLabels, key) }),
	}}
	traffic.CopyToTrimmedPod(trimmed, pod)
	sleep.CopyToTrimmedPod(trimmed, pod)
	trimmed.Status.Phase = pod.Status.Phase
	if workload.PodReady(pod) {
		trimmed.Status.PodIP = pod.Status.PodIP // An analysis must not go on calling an address that the pod has lost.
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.PodScheduled {
			withoutTimes := corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message}
			trimmed.Status.Conditions = append(trimmed.Status.Conditions, withoutTimes)
		}
	}
	trimmed.Status.InitContainerStatuses = unreadyContainers(pod.Status.InitContainerStatuses)
	trimmed.Status.ContainerStatuses = unreadyContainers(pod.Status.ContainerStatuses)
	return trimmed
}

// unreadyContainers returns what workload.Diagnose reads of the containers that are not ready.
func unreadyContainers(containers []corev1.ContainerStatus) (unready []corev1.ContainerStatus) {
	for _, c := range containers {
		if !c.Ready {
			unready = append(unready, corev1.ContainerStatus{
				Name: c.Name, Image: c.Image, State: c.State, LastTerminationState: c.LastTerminationState,
			})
		}
	}
	return unready
}
