package resources

import (
	"slices"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	"knative.dev/pkg/apis"

	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/resources/names"
	"modelwright.dev/modelwright/pkg/spec"
)

// DefaultHosts are the public hosts that a service or a graph has without asking.
type DefaultHosts struct {
	// Routed are those that its routes are to have, less any that all services share.
	Routed []string
	// Reserved are those within custom-host-domains that it has, or would have with further components or in another mode.
	Reserved []string
}

// ServiceHosts returns a service's default hosts. It needs no runtime, so it holds for a spec that cannot be resolved yet.
func ServiceHosts(isvc *v1beta1.InferenceService, cfg *config.Config) DefaultHosts {
	mode, _ := spec.Mode(isvc, cfg) // A service with an invalid mode routes nothing.
	r := &Resolved{Service: isvc, Mode: mode, Config: cfg, Exposure: Exposure{WithheldBy: WithheldBy(isvc, mode)}}
	for _, componentType := range ComponentTypes(isvc, mode) {
		r.Components = append(r.Components, &Component{Type: componentType, Name: names.Component(isvc, componentType)})
	}
	urls := []*apis.URL{isvc.Status.URL}
	possible := []string{isvc.Name}
	componentTypes := []v1beta1.ComponentType{v1beta1.PredictorComponent, v1beta1.TransformerComponent, v1beta1.ExplainerComponent}
	for _, componentType := range componentTypes {
		urls = append(urls, isvc.Status.Components[componentType].URL)
		possible = append(possible, names.Component(isvc, componentType))
	}

	hosts := DefaultHosts{Reserved: r.reservedHosts(possible, urls...)}
	if mode == constants.Standard {
		r.templated = r.expandDomainTemplate()
		hosts.Routed = r.StandardHosts()
	} else if url := isvc.Status.URL; url != nil && Published(isvc, mode, cfg) && r.exclusive(url.Host) {
		hosts.Routed = []string{url.Host} // Only Knative knows its domain template, so the status is the one source.
	}
	return hosts
}

// GraphHosts returns a graph's default hosts.
func GraphHosts(graph *v1alpha1.InferenceGraph, cfg *config.Config) DefaultHosts {
	hosts := DefaultHosts{Reserved: asService(graph, cfg).reservedHosts([]string{graph.Name}, graph.Status.URL)}
	if mode, _, _ := RouterMode(graph.Annotations, cfg); mode == constants.Standard && WithheldBy(graph, mode) == "" {
		hosts.Routed = ExposedHosts(graph, cfg)
	}
	return hosts
}

// ExposedHosts lists the hosts that a graph's routes would have in Standard mode.
func ExposedHosts(graph *v1alpha1.InferenceGraph, cfg *config.Config) []string {
	if exposed, _ := Exposed(graph); !exposed {
		return nil
	}
	return asService(graph, cfg).StandardHosts()
}

func asService(graph *v1alpha1.InferenceGraph, cfg *config.Config) *Resolved {
	return &Resolved{Service: &v1beta1.InferenceService{ObjectMeta: graph.ObjectMeta}, Mode: constants.Standard, Config: cfg}
}

// StandardHosts lists the default hosts of the Ingress or the HTTPRoutes, less any that all services share.
func (r *Resolved) StandardHosts() []string {
	ingress := &r.Config.Ingress
	host, err := r.templatedHost(r.Service.Name)
	if err != nil || !r.Public() || r.sharesHost() {
		return nil
	}
	hosts := []string{host}
	if ingress.EnableGatewayAPI {
		hosts = r.withExtraDomains(host, ingress.IngressDomain)
	}
	for _, c := range r.Components {
		if own := r.componentHost(c); own != "" {
			hosts = append(hosts, own)
		}
	}
	return hosts
}

// KnativeHosts lists the public hosts of the VirtualService, less the one whose paths all services share.
// entry is the entry component's URL.
func (r *Resolved) KnativeHosts(entry *apis.URL) (hosts []string) {
	routing, _ := r.KnativeRouting(entry) // With an error there is no route.
	for _, route := range routing.Routes {
		hosts = append(hosts, child.Hosts(route)...)
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return !r.exclusive(host) })
}

// exclusive reports whether a host of a VirtualService is public, and is for one service alone.
func (r *Resolved) exclusive(host string) bool {
	shared := host == r.Config.Ingress.IngressDomain
	return !shared && !r.inCluster(apis.HTTP(host))
}

func (r *Resolved) reservedHosts(names []string, urls ...*apis.URL) (hosts []string) {
	cfg := r.Config
	if len(cfg.CustomHostDomains) == 0 {
		return nil
	}
	for _, url := range urls {
		if url != nil {
			hosts = append(hosts, url.Host)
		}
	}
	for _, name := range names {
		if host, err := cfg.Ingress.Host(name, &r.Service.ObjectMeta); err == nil {
			hosts = append(hosts, r.withExtraDomains(host, cfg.Ingress.IngressDomain)...)
		}
		for _, domain := range cfg.KnativeDomains {
			hosts = append(hosts, r.withExtraDomains(name+"."+r.Service.Namespace+"."+domain, domain)...)
		}
	}
	hosts = slices.DeleteFunc(hosts, func(host string) bool { return !withinCustomDomains(host, cfg) })
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
