package caches

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/client/clientset/versioned"
	listers "github.com/kserve/kserve/pkg/client/listers/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/constants"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/decoding"
	"modelwright.dev/modelwright/pkg/internal/rollout"
	"modelwright.dev/modelwright/pkg/internal/tracking"
	"modelwright.dev/modelwright/pkg/optional"
)

// These name the kind of a graph, and its CRD, which a cluster may lack.
const (
	GraphKind = "InferenceGraph"
	GraphCRD  = "inferencegraphs.serving.kserve.io"
)

const byMember = "member"

// Graphs caches InferenceGraphs and their routers' pods. While the kind cannot be listed, it holds no graph.
type Graphs struct {
	*optional.Cache
	Pods *Pods

	workloads child.Kinds
	handlers  []child.Handler
}

var _ listers.InferenceGraphLister = (*Graphs)(nil)

func graphIndexers() cache.Indexers {
	indexers := cache.Indexers{
		cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
		decoding.Index:       decoding.IndexFunc,
		byMember: func(obj any) (keys []string, _ error) {
			graph := obj.(*v1alpha1.InferenceGraph)
			for _, name := range MembersOf(graph) {
				keys = append(keys, graph.Namespace+"/"+name)
			}
			return keys, nil
		},
	}
	maps.Copy(indexers, rollout.Indexers())
	return indexers
}

func newGraphs(c *Cluster, client versioned.Interface) *Graphs {
	g := &Graphs{Pods: NewPods(c, constants.InferenceGraphLabel)}
	source := informer.SourceOf(&v1alpha1.InferenceGraph{}, client.ServingV1alpha1().InferenceGraphs)
	g.Cache = c.Registry.Register(GraphCRD, func() cache.SharedIndexInformer {
		graphs := source.Informer(metav1.NamespaceAll, graphIndexers())
		informer.OnChange(graphs, func(before, after metav1.Object) {
			for _, handle := range g.handlers {
				handle(before, after)
			}
		})
		return graphs
	})
	c.custom = append(c.custom, custom{v1alpha1.SchemeGroupVersion.WithKind(GraphKind), g.Indexer, g.OnChange})

	routersChanged := func(namespace string) { c.Trackers.OnChanged(tracking.Routers(namespace)) }
	g.OnChange(func(before, after metav1.Object) { routersChanged(cmp.Or(after, before).GetNamespace()) })
	g.Pods.OnChange(func(graph types.NamespacedName) { routersChanged(graph.Namespace) })
	for _, kind := range c.Kinds.OfGraph {
		if kind.IsWorkload() {
			g.workloads = append(g.workloads, kind)
			kind.OnChange(child.EnqueueControllerOf(GraphKind, func(key types.NamespacedName) { routersChanged(key.Namespace) }))
		}
	}
	return g
}

// OnChange calls handle for every event of a graph. It must be called before the caches start.
func (g *Graphs) OnChange(handle child.Handler) {
	g.handlers = append(g.handlers, handle)
}

// List implements the lister.
func (g *Graphs) List(selector labels.Selector) ([]*v1alpha1.InferenceGraph, error) {
	return listers.NewInferenceGraphLister(g.indexer()).List(selector)
}

// InferenceGraphs implements the lister.
func (g *Graphs) InferenceGraphs(namespace string) listers.InferenceGraphNamespaceLister {
	return listers.NewInferenceGraphLister(g.indexer()).InferenceGraphs(namespace)
}

// In returns the graphs of a namespace, or of all ("").
func (g *Graphs) In(namespace string) []*v1alpha1.InferenceGraph {
	graphs, _ := g.InferenceGraphs(namespace).List(labels.Everything()) // A lister reads from memory, and returns no error.
	return graphs
}

// WithMember returns the graphs that have a step to a service.
func (g *Graphs) WithMember(service types.NamespacedName) []*v1alpha1.InferenceGraph {
	return informer.Indexed[*v1alpha1.InferenceGraph](g.indexer(), byMember, service.String())
}

var noGraphs = cache.NewIndexer(cache.MetaNamespaceKeyFunc, graphIndexers())

func (g *Graphs) indexer() cache.Indexer {
	if indexer, err := g.Indexer(); err == nil {
		return indexer
	}
	return noGraphs
}

// MembersOf lists the services that a graph's steps name, in order and once each.
func MembersOf(graph *v1alpha1.InferenceGraph) (names []string) {
	for _, node := range graph.Spec.Nodes {
		for _, step := range node.Steps {
			if step.ServiceName != "" {
				names = append(names, step.ServiceName)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
