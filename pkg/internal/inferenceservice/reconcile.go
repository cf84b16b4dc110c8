package inferenceservice

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	"github.com/kserve/kserve/pkg/utils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	servingclient "modelwright.dev/modelwright/pkg/client/injection/client"
	containerinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterstoragecontainer"
	"modelwright.dev/modelwright/pkg/internal/analysis"
	"modelwright.dev/modelwright/pkg/internal/apply"
	"modelwright.dev/modelwright/pkg/internal/caches"
	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/engine"
	"modelwright.dev/modelwright/pkg/internal/planner"
	"modelwright.dev/modelwright/pkg/internal/resources"
	"modelwright.dev/modelwright/pkg/internal/resources/names"
	"modelwright.dev/modelwright/pkg/internal/sleep"
	"modelwright.dev/modelwright/pkg/spec"
	"modelwright.dev/modelwright/pkg/storage"
)

// Finalizer is KServe's name, so that either side can finish what the other began.
const Finalizer = "inferenceservice.finalizers"

// Engine reconciles services.
type Engine = engine.Engine[*v1beta1.InferenceService, Inputs]

// Children reconciles the children of a cluster's services.
type Children struct {
	// Engine only previews, until a controller gives it the means to write.
	Engine  Engine
	Sources resources.Sources
	// Monitor reads the pods of the releases that are being judged.
	Monitor *analysis.Monitor
	// Poller asks the activators how busy they are. It is nil where nothing is written.
	Poller *sleep.Poller

	cluster       *caches.Cluster
	pods          *caches.Pods
	activatorPods *caches.Pods
	// listsDue holds, for the services whose models.json was written a moment ago, when it may be again.
	listsDue     *utilcache.Expiring
	imageVolumes utils.ImageVolumeCheckResult
}

// NewChildren must be called before the caches start.
func NewChildren(ctx context.Context, cluster *caches.Cluster) *Children {
	c := &Children{
		Sources: resources.Sources{
			Runtimes: cluster.Runtimes,
			Storage: storage.Provider{
				Containers:  containerinformer.Get(ctx).Lister(),
				Credentials: storage.CredentialsFrom(cluster.Clients.Kube.CoreV1()),
			},
			Namespace: func(_ context.Context, name string) *corev1.Namespace { return cluster.Namespace(name) },
		},
		cluster:      cluster,
		pods:         caches.NewPods(cluster, constants.InferenceServicePodLabelKey),
		listsDue:     utilcache.NewExpiring(),
		imageVolumes: utils.CheckImageVolumeCompatibility(ctx, cluster.Clients.Kube.Discovery()),
	}
	c.Monitor = analysis.NewMonitor(ctx, cluster.Clients.Kube, cluster.Recorder, func(key types.NamespacedName) { c.Engine.Wake(key) })
	c.Engine = Engine{
		Kind:     kind(c.gather, cluster.Settings.Load),
		Children: cluster.Kinds.Owned,
		Pods:     c.pods.Of,
		Writer:   apply.NewDryRunner(),
		Store:    Store(ctx),
	}
	return c
}

// Store reads services through the client in the injected ctx.
func Store(ctx context.Context) engine.ReadOnly[*v1beta1.InferenceService] {
	client := servingclient.Get(ctx).ServingV1beta1()
	return engine.ReadOnly[*v1beta1.InferenceService]{
		Client: func(namespace string) engine.Client[*v1beta1.InferenceService] {
			return client.InferenceServices(namespace)
		},
	}
}

// OnPodChange calls wake with a model pod's service, for each change that a reconcile would notice.
func (c *Children) OnPodChange(wake func(types.NamespacedName)) {
	c.pods.OnChange(wake)
}

// PollActivators must be called before the caches start. wake is called when an activator has news,
// and is told whether a request may be waiting on that.
func (c *Children) PollActivators(ctx context.Context, wake func(key types.NamespacedName, urgent bool)) {
	c.Poller = sleep.NewPoller(ctx, wake)
	c.activatorPods = caches.NewPods(c.cluster, sleep.ActivatorLabel)
	c.activatorPods.OnChange(func(key types.NamespacedName) { wake(key, false) })
}

// Reconcile brings a service's children and status up to date. Its error also says whether and when to requeue.
func (c *Children) Reconcile(ctx context.Context, isvc *v1beta1.InferenceService, paused bool) error {
	result := c.Engine.Reconcile(ctx, isvc, paused)
	wroteList := slices.ContainsFunc(result.Changes, func(change apply.Change) bool {
		return change.Verb == planner.Update && change.Name == names.ModelConfig(isvc.Name)
	})
	if wroteList {
		c.listsDue.Set(child.KeyOf(isvc), time.Now().Add(listInterval), listInterval)
	}
	if result.Plan == nil {
		c.StopCalling(child.KeyOf(isvc))
		if result.Fault != nil {
			return errors.Join(result.Err, wakeUnusable(ctx, &c.Engine, isvc))
		}
		return result.Err
	}
	if result.Saved {
		sleep.Announce(ctx, c.cluster.Recorder, isvc, result.Updated)
	}
	return errors.Join(result.Err, c.Monitor.Sync(ctx, isvc, result.Plan, result.Analysis))
}

// StopCalling stops reading a service's pods and polling its activator, until its next reconcile.
func (c *Children) StopCalling(key types.NamespacedName) {
	c.Monitor.Forget(func(other types.NamespacedName) bool { return other == key })
	if c.Poller != nil {
		c.Poller.Stop(key)
	}
}

// Preview returns what a reconcile would change, by dry runs alone, and what would stand in its way.
// Do not call it on a controller's Children, whose engine writes.
func (c *Children) Preview(ctx context.Context, isvc *v1beta1.InferenceService) ([]apply.Change, []error) {
	if isvc.DeletionTimestamp != nil || c.LeftToModelMesh(isvc) {
		return nil, nil
	}
	preview := c.Engine
	preview.Gather = c.gatherForPreview
	result := preview.Reconcile(ctx, c.claiming(isvc), false)
	return result.Changes, result.Errs
}

// LeftToModelMesh reports whether a service has nothing of ours: KServe would never remove a finalizer from it.
func (c *Children) LeftToModelMesh(isvc *v1beta1.InferenceService) bool {
	mode, _ := spec.Mode(isvc, c.cluster.Settings.Load())
	return mode == constants.ModelMeshDeployment && isvc.Spec.Transformer == nil && !slices.Contains(isvc.Finalizers, Finalizer)
}

// Orphaned reports whether a service is being deleted with --cascade=orphan. The garbage collector removes that
// finalizer by itself, but only after it has taken the service's reference off the children, so a child without one is proof too.
func (c *Children) Orphaned(ctx context.Context, isvc *v1beta1.InferenceService) (bool, error) {
	if slices.Contains(isvc.Finalizers, metav1.FinalizerOrphanDependents) {
		return true, nil
	}
	records := c.Engine.Store.Records(isvc)
	kinds := c.cluster.Kinds.Owned
	candidates := []planner.ID{planner.Named[*corev1.ConfigMap](names.ModelConfig(isvc.Name))}
	for _, kind := range kinds {
		for _, name := range records.Names(kind) {
			candidates = append(candidates, planner.ID{Type: kind.Type, Name: name})
		}
	}
	for _, id := range candidates {
		kind := kinds.Of(id.Type)
		if records[kind.ID(id.Name)].Foreign {
			continue
		}
		obj, err := kind.Read(ctx, types.NamespacedName{Namespace: isvc.Namespace, Name: id.Name})
		if obj != nil {
			return metav1.GetControllerOfNoCopy(obj) == nil, nil
		}
		builtIn := kind.CRD == "" // The CRD of any other kind may have been uninstalled.
		if err != nil && builtIn {
			return false, err
		}
	}
	return false, nil
}
