// Package reconciler holds what Modelwright's controllers share: caches, settings, one election,
// and a queue that lets a user's edit overtake a backlog.
package reconciler

import (
	"context"
	"slices"
	"sync"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/keymutex"
	namespaceinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/namespace"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"

	"modelwright.dev/modelwright/pkg/child"
	clusterruntimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterservingruntime"
	containerinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterstoragecontainer"
	runtimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/servingruntime"
	modelinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/trainedmodel"
	serviceinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1beta1/inferenceservice"
	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/kinds"
	"modelwright.dev/modelwright/pkg/optional"
	"modelwright.dev/modelwright/pkg/runtimes"
	"modelwright.dev/modelwright/pkg/spec"
	"modelwright.dev/modelwright/pkg/takeover"
)

const (
	liveByNamespace = "live"
	byParent        = "parent"
)

// Constructor builds one controller.
type Constructor func(context.Context, *Shared) *controller.Impl

// Shared is the one view of the cluster in a process.
type Shared struct {
	Clients  kinds.Clients
	Settings *config.Store
	Registry *optional.Registry
	Kinds    *kinds.Set
	Runtimes runtimes.Catalog
	Recorder record.EventRecorder
	// NamespaceLocks serialises work on the objects that a namespace's services have in common.
	NamespaceLocks keymutex.KeyMutex

	gate                         *takeover.Gate
	namespaces, services, models cache.Indexer
	synced                       []cache.InformerSynced

	mu     sync.Mutex
	queues []*Queue
}

// NewShared takes its informers from the injected ctx, which must not have started them yet.
// It fills in how the settings' faults are reported.
func NewShared(ctx context.Context, clients kinds.Clients, settings config.StoreOptions) *Shared {
	namespaces, services, models := namespaceinformer.Get(ctx).Informer(), serviceinformer.Get(ctx).Informer(), modelinformer.Get(ctx).Informer()
	s := &Shared{
		Clients:        clients,
		Runtimes:       runtimes.Catalog{Namespaced: runtimeinformer.Get(ctx).Lister(), Cluster: clusterruntimeinformer.Get(ctx).Lister()},
		Recorder:       newRecorder(ctx, clients.Kube),
		NamespaceLocks: keymutex.NewHashed(256),
		namespaces:     namespaces.GetIndexer(),
		services:       services.GetIndexer(),
		models:         models.GetIndexer(),
	}
	settings.CABundle = true
	settings.Report = func(cm *corev1.ConfigMap, fault error) {
		logging.FromContext(ctx).Errorw("Keeping the last good value of a setting", "configMap", cm.Name, "error", fault)
		s.Recorder.Event(cm, corev1.EventTypeWarning, "InvalidSetting", fault.Error())
	}
	s.Settings = config.NewStore(ctx, clients.Kube.CoreV1(), settings)
	s.Settings.OnChange(s.resync)
	s.Registry = optional.NewRegistry(clients.Metadata, s.resync)
	s.Kinds = kinds.New(ctx, s.Registry, clients)
	s.gate = takeover.NewGate(ctx, clients.Kube.CoordinationV1(), s.Settings.Load)

	s.synced = []cache.InformerSynced{s.Settings.HasSynced, s.Registry.HasSynced}
	for _, injected := range []cache.SharedIndexInformer{
		namespaces, services, models,
		runtimeinformer.Get(ctx).Informer(), clusterruntimeinformer.Get(ctx).Informer(), containerinformer.Get(ctx).Informer(),
	} {
		informer.Must(injected.SetTransform(informer.StripManagedFields))
		s.synced = append(s.synced, injected.HasSynced)
	}
	informer.Must(services.AddIndexers(cache.Indexers{liveByNamespace: func(obj any) ([]string, error) {
		if isvc := obj.(*v1beta1.InferenceService); isvc.DeletionTimestamp == nil {
			return []string{isvc.Namespace}, nil
		}
		return nil, nil
	}}))
	informer.Must(models.AddIndexers(cache.Indexers{byParent: func(obj any) ([]string, error) {
		return []string{ParentOf(obj.(*v1alpha1.TrainedModel)).String()}, nil
	}}))
	return s
}

// Sync starts the caches that injection does not, once every controller is built, and waits for all of them.
func (s *Shared) Sync(ctx context.Context) error {
	// The injected informers start after the last constructor has returned.
	if err := informer.Await(ctx, s.synced[len(s.synced)-1]); err != nil {
		return err
	}
	s.Registry.Start(ctx)
	return informer.Await(ctx, s.synced...)
}

// Namespace returns a cached namespace; an unknown one is empty.
func (s *Shared) Namespace(name string) *corev1.Namespace {
	if cached, exists, _ := s.namespaces.GetByKey(name); exists {
		return cached.(*corev1.Namespace)
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// Mode says whether children in a namespace may be written, given the parents whose pause would also count.
func (s *Shared) Mode(cfg *config.Config, namespace string, parents ...metav1.Object) child.Mode {
	if cfg.Paused || spec.Paused(s.Namespace(namespace)) || slices.ContainsFunc(parents, spec.Paused) {
		return child.Paused
	}
	return child.Write
}

// ServedNamespaces lists the namespaces that have a service which is not being deleted.
func (s *Shared) ServedNamespaces() []string {
	return s.services.ListIndexFuncValues(liveByNamespace)
}

// ModelsOf returns the TrainedModels that name a service as their parent.
func (s *Shared) ModelsOf(parent types.NamespacedName) []*v1alpha1.TrainedModel {
	return informer.Indexed[*v1alpha1.TrainedModel](s.models, byParent, parent.String())
}

// ParentOf returns the service that a model names.
func ParentOf(model *v1alpha1.TrainedModel) types.NamespacedName {
	return types.NamespacedName{Namespace: model.Namespace, Name: model.Spec.InferenceService}
}

// KeyOf returns an object's queue key.
func KeyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Sides returns those sides of an informer's event that exist.
func Sides[T comparable](before, after T) []T {
	var none T
	return slices.DeleteFunc([]T{before, after}, func(side T) bool { return side == none })
}

func (s *Shared) allQueues() []*Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queues
}

func (s *Shared) resync() {
	for _, q := range s.allQueues() {
		q.Resync()
	}
}
